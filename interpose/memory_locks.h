// mlockall for the program's memory alone. The monitor's tables and rings are large and sparse, so
// they must neither be filled in nor count against RLIMIT_MEMLOCK. All of this needs the lock.
#pragma once

#include "interpose/kernel.h"

namespace interpose {

long lock_all_memory(int flags);
// After munlockall, and in the child of a fork.
void stop_locking_new_memory();
// What mlockall has last been given, if that had MCL_FUTURE, and otherwise 0.
int flags_for_new_memory();
// For pages that have just been mapped. Returns 0, or an error if they have to go again.
long lock_if_asked(Range pages);

}  // namespace interpose
