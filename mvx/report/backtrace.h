// Unwinding from the registers and the copy of the stack in a dump.
#pragma once

#include "mvx/report/frame.h"
#include "mvx/report/symbols.h"
#include "mvx/report/thread_dump.h"

namespace mvx {

inline constexpr std::size_t kMaxFrames = 64;

// The frame of the function at `called`, if that has left by a jump and `running` has taken its
// place on the stack. `running` is null if the jump has led to no code.
std::optional<Frame> tail_caller(const Symbols& symbols, std::uint64_t called,
                                 const Frame* running);

// At a fault rip is the instruction, and otherwise past it. `symbols` serves only one such call.
Backtrace unwind(const ThreadDump& dump, const Symbols& symbols, bool is_at_fault);

}  // namespace mvx
