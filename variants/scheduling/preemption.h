// A thread that makes no calls keeps the turn and its held signal. This takes them from it.
//
// A timer ticks on each thread's CPU time. When the leader's thread has computed for a few ticks
// while something waits for it, it is single-stepped to a site that can take a breakpoint, and the
// leader records its state there (survey.h). A follower runs no code before it has seen how that
// code ends, so it can set the breakpoint in time, and stop in the same state (point_search.h).
//
// A thread that is found spinning on PAUSE gets that instruction rewritten, in all variants. From
// then on it gives way within microseconds, and the point is just a count.
//
// Another build has no such point, but it can count calls of the functions that take a lock. So
// where one follows or may do so, a thread gives way at such a call if it makes any. Otherwise that
// follower goes by processor time, as do threads under --order relaxed, and a later mismatch is not
// held against the program.
#pragma once

#include "variants/engine/reading.h"
#include "variants/state/replica.h"

namespace variants {

void handle_tick(Replica& replica);
void handle_glance(Replica& replica);
void handle_step(Replica& replica);
void handle_pause(Replica& replica);
void handle_lock(Replica& replica);

// For a leader's thread that has woken another.
void note_wake(Replica& replica);

// For a follower that is about to run the program's code.
[[gnu::noinline]] void await_end_of_computation(Replica& replica);
// For any event of a follower's thread that is searching. Returns whether that has dealt with it.
[[gnu::noinline]] bool handle_in_search(Replica& replica);

// For a follower whose next frame is Preempted.
void follow_preemption(Replica& replica, bool is_exact);

// A follower gets to its next event early when it has missed the point of a pre-emption on the way
// there. It steps back over the instruction and is pre-empted now. Returns whether it was.
inline bool preempted_first(Replica& replica, std::size_t instruction_size) {
  if (!replica.follows() || replica.is_crossbuild() || likely(!next_is<frames::Preempted>(replica)))
    return false;
  replica.thread.registers.rip -= instruction_size;
  replica.thread.event = interpose::Event::kInterrupt;
  out_of_line<follow_preemption>(replica, false);
  return true;
}

}  // namespace variants
