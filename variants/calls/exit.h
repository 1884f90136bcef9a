// The ways in which a thread ends.
#pragma once

#include "variants/call.h"

namespace variants {

// exit and exit_group.
[[noreturn]] void handle_exit(Call& call);
// Ends the thread as exit does, in the midst of another call.
[[noreturn]] void exit_thread(Call& call, int status);

// For a signal whose default action the monitor has to carry out, in all variants.
[[noreturn]] void die_by(Replica& replica, int signal);

// For a follower whose ring has been closed: the leader's thread was killed.
[[noreturn]] void follow_leader_out(Replica& replica);

}  // namespace variants
