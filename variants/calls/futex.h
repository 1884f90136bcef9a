// The futex operations in which the kernel would write to the program's memory behind the back of
// the turn. The monitor does them itself, with plain waits and wakes of the leader's.
#pragma once

#include "variants/call.h"

namespace variants {

// The priority-inheritance operations. They lock and unlock, but lend no priority.
long handle_priority_futex(Call& call);

// What the kernel does for a thread that ends: marks its robust mutexes, and clears its tid.
void release_robust_mutexes(Replica& replica);
void release_robust_mutexes_of_process(Replica& replica);
void clear_thread_id(const Replica& replica);

}  // namespace variants
