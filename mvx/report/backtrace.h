// Unwinding from the registers and the copy of the stack in a dump.
#pragma once

#include "mvx/report/frame.h"
#include "mvx/report/symbols.h"
#include "mvx/report/thread_dump.h"

namespace mvx {

inline constexpr std::size_t kMaxFrames = 64;

// At a fault rip is the instruction, and otherwise past it. `symbols` serves only one such call.
Backtrace unwind(const ThreadDump& dump, const Symbols& symbols, bool is_at_fault);

}  // namespace mvx
