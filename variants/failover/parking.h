// A thread's part in a handover. See protocol/handover.h.
//
// The leader's threads park at the start of a call, or in the midst of one that is blocked (see
// blocked_calls.h). The coordinator then pauses the rings, so each follower's threads park once
// they have come equally far. If the leader changes, every thread takes up its new role and handles
// its event from the start; nothing of the old role's is left on its stack.
//
// A reader of a recording does the same where the feeder pauses its second ring. See
// protocol/recorded_leader.h.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// For the leader. The child of a vfork runs on, since its parent cannot park before it has left.
inline bool must_park(const Replica& replica) {
  return unlikely(the_variant.run().handover.phase() == protocol::Phase::kPause) &&
         !replica.thread.process->borrows_memory;
}

// For a new process, or a new monitor: earlier handovers are none of its business.
void note_earlier_handovers(const ThreadVariables& first_thread);

// Returns if the leader stays the same.
void park(Replica& replica);
// The same for a leader at the start of a call, unless it is to make a few more first.
void park_before_call(Replica& replica);

}  // namespace variants
