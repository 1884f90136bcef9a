// RDTSC, RDTSCP and CPUID: the instructions that can be made to trap, and whose results differ
// from run to run or from core to core.
#pragma once

#include <cstdint>

#include "interpose/thread.h"

namespace rdtsc {

// Patches the one at `site` before it has ever run, or else requires its trap. Needs the lock.
void rewrite_ahead(interpose::Address site);

// If the thread's fault came from one of them, steps over it, sets `thread.event` to say which,
// and returns true. With `rewrite` it will not keep faulting. Needs the lock.
bool claim_fault(interpose::Thread& thread, bool rewrite);

struct Answer {
  std::uint32_t eax = 0;
  std::uint32_t ebx = 0;
  std::uint32_t ecx = 0;
  std::uint32_t edx = 0;
};

// Really runs the instruction that `thread.event` names. Needs the lock for CPUID.
Answer execute(const interpose::Thread& thread);
// Puts the answer in the registers that the instruction writes.
void complete(interpose::Thread& thread, const Answer& answer);

}  // namespace rdtsc
