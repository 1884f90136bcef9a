// The ways in which a thread ends that any part of the monitor may bring about.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// The process is about to end, as the program wants. No follower is to take over from it.
void accept_death(Replica& replica);
// Tells the coordinator that this follower's process is meant to end.
void stop_following(const Replica& replica);
[[noreturn]] void end_thread(Replica& replica, int status);
// For a follower whose ring has been closed: the leader's thread was killed.
[[noreturn]] void follow_leader_out(Replica& replica);

}  // namespace variants
