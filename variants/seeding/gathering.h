// The part of a leader's thread in a snapshot. See protocol/seed.h.
//
// It parks between two records, or just before the end of one. Followers that are there
// already see nothing but a change of turn.
#pragma once

#include <array>

#include "variants/engine/call.h"

namespace variants {

// What only the thread itself can find out. It lies on its stack while it is parked.
struct ParkedThread {
  enum class Place : std::uint64_t { kEnded, kBeforeCall, kPreempted, kAfterCall };

  alignas(64) std::array<std::uint64_t, 512> vector_state;
  Place place;
  Address thread_pointer;
  std::uint64_t timer_slack;
  std::array<char, 16> name;
};

// Null unless the thread is parked, or has been restored and has yet to start.
ParkedThread*& parked_state(const Replica& replica);

void park_for_snapshot(Replica& replica, ParkedThread::Place place);

// The thread parks if it must. Under lockstep it also waits for a follower that is about to be
// replaced: before a call that is under lockstep, and after any. What the program computed
// meanwhile would be in the snapshot, and the follower would agree with it blindly.
void stop_before_call(Replica& replica);
void stop_after_call(Call& call, long result);

void note_going_alone();

}  // namespace variants
