// Where the tracer, flow policies, plugins and injected faults get to see a call, in that order.
#pragma once

#include <sys/syscall.h>

#include "interpose/loader.h"
#include "variants/call.h"

namespace variants {

// The call in the thread's registers, which is not in its canonical form.
inline protocol::Entry as_made(const Thread& thread) {
  const interpose::Registers& registers = thread.registers;
  return {static_cast<std::uint32_t>(registers.rax),
          {registers.rdi, registers.rsi, registers.rdx, registers.r10, registers.r8, registers.r9}};
}

inline std::uint32_t tool_number(const Thread& thread) {
  return std::min(static_cast<std::uint32_t>(thread.registers.rax), protocol::kOtherCall);
}

// Its instructions can be jumped to with any number.
inline bool is_vdso_call(const Thread& thread) {
  const auto number = static_cast<std::uint32_t>(thread.registers.rax);
  return interpose::program_vdso.contains(thread.registers.rip) &&
         (number == SYS_clock_gettime || number == SYS_gettimeofday || number == SYS_time ||
          number == SYS_getcpu || number == SYS_clock_getres);
}

// In all variants, before the call is announced.
void apply_tools(Call& call);
// Before its result goes into the registers.
void conclude_tools(Call& call, long result);

}  // namespace variants
