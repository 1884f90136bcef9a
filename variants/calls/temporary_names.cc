#include "variants/calls/temporary_names.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/random.h>

#include <algorithm>

#include "interpose/program_memory.h"

namespace variants {
namespace {

// Leaves room for a signal handler between the clock and the name.
constexpr std::uint8_t kCallsToPickName = 8;
// The leader delivers no signals during such draws, so they must not go on for ever.
constexpr std::uint8_t kMaxSkippableDraws = 16;
// One draw gives ten characters. An address in hexadecimal differs in two.
constexpr std::size_t kLongestRandomPart = 10;
constexpr std::size_t kShortestRandomPart = 3;

bool is_draw(const Call& call) {
  return call.number == SYS_getrandom && call.arguments[1] == sizeof(std::uint64_t) &&
         call.integer(2) == GRND_NONBLOCK;
}

bool creates_exclusively(const Call& call) {
  constexpr int kExclusive = O_CREAT | O_EXCL;
  if (call.number == SYS_mkdir || call.number == SYS_mkdirat) return true;
  return (call.number == SYS_open || call.number == SYS_openat) &&
         (call.integer(call.number == SYS_open ? 1 : 2) & kExclusive) == kExclusive;
}

// Returns whether the follower has answered a draw that the leader did not make.
bool follow_draws(Call& call) {
  Replica& replica = call.replica;
  const auto is_skippable = [&] {
    return replica.next_is(Tag::kEntry) && (replica.next().detail & protocol::kSkippable) != 0;
  };
  if (!is_draw(call)) {
    for (; is_skippable(); replica.pop_end()) {
      while (!replica.next_is(Tag::kEnd)) replica.pop();
      replica.counters().calls.add(1);
    }
    return false;
  }
  call.skippable = is_skippable();
  if (replica.next_is(Tag::kEntry) &&
      body_of<protocol::Entry>(replica.next()).number == SYS_getrandom)
    return false;
  // Any value will do, since the name is not going to be used. This one is never unfair.
  call.thread().registers.rax =
      interpose::store(call.arguments[0], std::uint64_t{0}) ? sizeof(std::uint64_t) : -EFAULT;
  return true;
}

bool is_letter_or_digit(char character) {
  const char lower = static_cast<char>(character | 0x20);
  return (character >= '0' && character <= '9') || (lower >= 'a' && lower <= 'z');
}

}  // namespace

bool align_name_draws(Call& call) {
  Replica& replica = call.replica;
  if (seldom(replica.calls_to_pick_name != 0)) {
    if (replica.follows()) {
      if (!replica.loose() && apart<follow_draws>(call)) return true;
    } else if (is_draw(call) && replica.name_draws < kMaxSkippableDraws) {
      ++replica.name_draws;
      call.skippable = true;
    }
    if (is_draw(call) || creates_exclusively(call)) return false;
  }
  count_towards_name(replica, call.number, call.arguments);
  return false;
}

void count_towards_name(Replica& replica, std::uint64_t number,
                        const syscalls::Arguments& arguments) {
  replica.calls_to_pick_name -= replica.calls_to_pick_name != 0 ? 1 : 0;
  if (seldom(number == SYS_clock_gettime) && static_cast<int>(arguments[0]) == CLOCK_MONOTONIC &&
      the_variant.layouts_differ()) {
    replica.calls_to_pick_name = kCallsToPickName;
    replica.name_draws = 0;
  }
}

bool adopt_temporary_name(Call& call, int argument, std::span<const std::byte> leaders,
                          Address own) {
  std::array<char, PATH_MAX> storage;
  if (call.replica.calls_to_pick_name == 0 || !creates_exclusively(call) || argument < 0 ||
      leaders.size() > storage.size() ||
      !interpose::copy_from_program(storage.data(), own, leaders.size())) {
    return false;
  }
  std::string_view ours(storage.data(), leaders.size());
  std::string_view theirs(reinterpret_cast<const char*>(leaders.data()), leaders.size());
  while (ours.back() == theirs.back()) {
    ours.remove_suffix(1);
    theirs.remove_suffix(1);
  }
  const std::size_t start = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  ours.remove_prefix(start);
  theirs.remove_prefix(start);
  return ours.size() >= kShortestRandomPart && ours.size() <= kLongestRandomPart &&
         std::ranges::all_of(ours, is_letter_or_digit) &&
         std::ranges::all_of(theirs, is_letter_or_digit) &&
         interpose::copy_to_program(own + start, theirs.data(), theirs.size());
}

}  // namespace variants
