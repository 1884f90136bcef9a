// Ending a thread or a process as the program asks.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Ends the thread as exit does, in the midst of another call.
[[noreturn]] void exit_thread(Call& call, int status);

}  // namespace variants
