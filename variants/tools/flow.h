// Syscall-flow integrity: which call may follow which, and from where.
//
// Every variant keeps each thread's state, since it may come to lead, but only the leader checks.
// A policy is learned the same way, from a table that starts empty.
#pragma once

#include "variants/call.h"

namespace variants {

// Once the program has been loaded.
void start_flow(Replica& replica);

// The coordinator's number for the file's build. Not with the lock held.
std::uint32_t identify_build(Replica& replica, int descriptor, bool is_executable);
// Code may have come or gone.
void forget_checked_sites();

// Does not return if the call is to be stopped.
void check_flow(Call& call);
// The same for a call like one that has passed. Returns false, and does nothing, for any other.
bool take_known_step(Replica& replica);

// A handler starts afresh, and afterwards the thread goes on from where it was. Each is called
// while the registers are the interrupted code's.
void enter_handler_flow(Replica& replica);
void leave_handler_flow(Replica& replica);

}  // namespace variants
