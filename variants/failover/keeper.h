// With failover, each of the leader's processes has a keeper: a task that shares its table of
// descriptors. It keeps the connections open even through SIGKILL, and hands them to the
// coordinator in a handover.
//
// It has the credentials, limits and sandbox that the process had when it was made, and it would
// keep pipes and locks alive. So it is ended before these change, before execve and before an exit.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// These do nothing if there is no need, and none may be called with the lock held.
void start_keeper(const Replica& replica);
void end_keeper(const Replica& replica);

// Gives it the limit on processes that the process has now.
void limit_keeper(const Replica& replica);

// For Phase::kCollect. A process may be unable to have a keeper, as under RLIMIT_NPROC.
void hand_over_without_keeper(const Replica& replica);

// A shared table makes each call on a descriptor dearer. So in a run that is only recorded, a busy
// worker does without its keeper until a follower has joined. Nobody takes over from a killed one.
void shed_keeper_if_spare(const Replica& replica);
void regain_keeper_if_needed(const Replica& replica);

// A keeper is a child that sends no SIGCHLD. The program must not wait for those, unless it has
// some of its own.
void note_silent_child(const Replica& replica);
bool has_silent_children(const Replica& replica);

}  // namespace variants
