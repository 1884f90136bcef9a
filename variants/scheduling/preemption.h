// A thread that makes no calls keeps the turn and its held signal. This takes them from it.
//
// A timer ticks on each thread's CPU time. When the leader's thread has made no call for a whole
// tick while something waits for it, it is single-stepped. If its state repeats, it is in a loop
// that only another thread or a signal handler can end, and the follower will come to the same
// loop, in the same state. So pre-empting it there is exact.
//
// If it only polls and counts, the same holds once the follower has been given the count, as long
// as the follower is in the same round of that loop.
//
// Otherwise it is left alone for a long time, and then pre-empted wherever it is. A follower can
// only guess at that point, so a later mismatch is not held against the program.
#pragma once

#include "variants/engine/reading.h"
#include "variants/state/replica.h"

namespace variants {

void handle_tick(Replica& replica);
void handle_step(Replica& replica);

// For a follower whose next frame is Preempted.
void follow_preemption(Replica& replica);

// A follower gets to its next event early when the leader was pre-empted at an arbitrary point on
// the way there. It steps back over the instruction and is pre-empted now. Returns whether it was.
inline bool preempted_first(Replica& replica, std::size_t instruction_size) {
  if (!replica.follows() || replica.is_crossbuild() || likely(!next_is<frames::Preempted>(replica)))
    return false;
  replica.thread.registers.rip -= instruction_size;
  replica.thread.event = interpose::Event::kInterrupt;
  out_of_line<follow_preemption>(replica);
  return true;
}

}  // namespace variants
