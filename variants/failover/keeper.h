// With failover, each of the leader's processes has a keeper: a task that shares its table of
// descriptors. It keeps the connections open even through SIGKILL, and hands them to the
// coordinator in a handover.
//
// It has the credentials, limits and sandbox that the process had when it was made, and it would
// keep pipes and locks alive. So it is ended before these change, before execve and before an exit.
#pragma once

#include "variants/call.h"

namespace variants {

// These do nothing if there is no need, and none may be called with the lock held.
void start_keeper(const Replica& replica);
void end_keeper(const Replica& replica);

// A shared table makes each call on a descriptor dearer. So in a run that is only recorded, a busy
// worker does without its keeper until a follower has joined. Nobody takes over from a killed one.
void shed_keeper_if_spare(const Replica& replica);
inline void regain_keeper_if_needed(const Replica& replica) {
  if (seldom(both(replica.process->has_shed_keeper, the_variant.arena().has_live_followers())))
    apart<start_keeper>(replica);
}

// Whether a keeper made before this call would be out of date after it.
bool outdates_keeper(const Call& call);

// The process is about to end, as the program wants.
void accept_death(const Replica& replica);
// The same for those that a call is about to send SIGKILL.
void accept_deaths_by(const Call& call);

}  // namespace variants
