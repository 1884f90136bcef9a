// A follower that may come to lead enters the leader's root folder and namespaces when the leader
// does, since by the time that it is promoted the program will have given up the privilege.
//
// It goes to where the leader is by then, which may be a step further on. So nothing has to be kept
// for it, and no namespace outlives the program's use of it.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Returns false if it could not, perhaps because the leader's thread has ended.
bool enter_leaders_context(const Replica& replica);

// For a call that closes a descriptor. A login sets the process's login id through a file in /proc,
// which only the process itself can do, and only while it is privileged.
void follow_login(const Call& call);

}  // namespace variants
