// `mvx replay`.
#pragma once

#include <string>

#include "mvx/options.h"

namespace mvx {

// The argument of --gdb. Throws if it is malformed.
protocol::Breakpoint parse_breakpoint(const std::string& text);

// Returns the exit status.
int replay_recording(RunOptions options);

}  // namespace mvx
