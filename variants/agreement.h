// Holding the leader back until its followers have asked for the same as it has.
#pragma once

#include "variants/call.h"

namespace variants {

// Marks a call of the leader's with kHeld if it is under lockstep. It also gets kCrash if it is a
// fault, or raises a signal that is meant to end the process.
void mark_held(Call& call);

// Under lockstep the other side answers within microseconds, which is less than it takes to sleep
// and be woken. So each side first polls, and offers its core meanwhile, in case they share one.
template <typename IsDone>
bool poll_briefly(IsDone is_done) {
  constexpr int kRounds = 64;
  for (int round = 0; round < kRounds; ++round) {
    if (is_done()) return true;
    sys(SYS_sched_yield);
  }
  return false;
}

// For the leader, once it has published a record with kHeld. The wait counts as a stall does.
void await_agreement(Call& call, std::uint32_t followers);
// For a follower that has found such a record to be what it would have written.
void agree(const Replica& replica);
// For one that has not. Gives the leader a moment to send its Evidence.
void disagree(const Replica& replica);

}  // namespace variants
