// glibc's mkstemp and its relatives pick a name from the clock mixed with a stack address, and now
// and then find that value unfair and draw another with getrandom. So under disjoint layouts the
// variants choose different names, after a different number of draws.
//
// In the few calls after a thread has read the monotonic clock, a follower may therefore make or
// skip such draws, and takes over the leader's name for something that is to be created.
#pragma once

#include <fcntl.h>
#include <sys/random.h>

#include <ctime>
#include <span>

#include "variants/engine/call.h"
#include "variants/engine/reading.h"

namespace variants {

struct NameSearch {
  // Leaves room for a signal handler between the clock and the name.
  static constexpr std::uint8_t kCalls = 8;

  std::uint8_t calls_left = 0;
  std::uint8_t draws = 0;
};

NameSearch& name_search(const Replica& replica);

// Before a call during a search. Returns true if a follower has made a draw of its own, which ends
// the call.
[[gnu::noinline]] bool align_name_draws(Call& call);

bool is_draw(const AnyCall auto& call) {
  return call.description.does(Action::kGetRandom) && call.arguments[1] == sizeof(std::uint64_t) &&
         call.integer(2) == GRND_NONBLOCK;
}

bool creates_exclusively(const AnyCall auto& call) {
  constexpr int kExclusive = O_CREAT | O_EXCL;
  return call.description.does(Action::kMakeFolder) ||
         (call.description.does(Action::kOpen) &&
          (call.value_of(Meaning::kOpenFlags) & kExclusive) == kExclusive);
}

// Before each call. Returns as align_name_draws() does.
bool follow_name_search(AnyCall auto& call) {
  NameSearch& search = name_search(call.replica);
  if (unlikely(search.calls_left != 0)) {
    const bool leader_may_draw = call.follows() && !call.replica.is_crossbuild() &&
                                 (next_frame(call.replica).detail & protocol::kSkippable) != 0;
    if ((leader_may_draw || is_draw(call)) && align_name_draws(call)) return true;
    if (!is_draw(call) && !creates_exclusively(call)) --search.calls_left;
  }
  if (unlikely(call.description.does(Action::kReadClock)) &&
      call.value_of(Meaning::kClockId) == CLOCK_MONOTONIC && the_variant.layouts_differ())
    search = {NameSearch::kCalls};
  return false;
}

// `leaders` is a string of the same length as the follower's `own`, but differs. Returns true if
// it has replaced that.
bool adopt_temporary_name(Call& call, int argument, std::span<const std::byte> leaders,
                          Address own);

}  // namespace variants
