// From a system call to the code that its row selects: an instance of the pipeline, and a handler.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// Runs the call in the thread's registers, and goes back to the program.
[[noreturn]] void run_system_call(Replica& replica);

}  // namespace variants
