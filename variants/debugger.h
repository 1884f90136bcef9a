// `mvx replay --gdb`. A debugger could make no sense of a thread that is inside the monitor. So the
// thread steps back over its instruction and waits. The debugger sets a breakpoint there and then
// lets it go, and finds it in the program's own code.
#pragma once

#include "variants/replica.h"

namespace variants {

// At the start of each event.
bool is_at_breakpoint(const Replica& replica);

// Afterwards the thread is to go back to the program, without handling its event.
void await_debugger(Replica& replica);

}  // namespace variants
