// Whether RDTSC and CPUID trap.
//
// In a virtual machine each trap makes every context switch to or from the thread dearer, and the
// first keeps the monitor from using the kernel's vDSO. So they are armed only once the address
// space has code in which not all such instructions are known to be rewritten, and then until
// execve.
#pragma once

#include <atomic>
#include <cstdint>

#include "interpose/thread.h"

namespace rdtsc {

using Traps = std::uint8_t;
inline constexpr Traps kCounterTrap = 1;
inline constexpr Traps kCpuidTrap = 2;
inline constexpr Traps kBothTraps = kCounterTrap | kCpuidTrap;

constexpr Traps trap_for(interpose::Event event) {
  if (event == interpose::Event::kCpuid) return kCpuidTrap;
  return event == interpose::Event::kRdtsc || event == interpose::Event::kRdtscp ? kCounterTrap : 0;
}

inline constinit std::atomic<Traps> required_traps = 0;

// At the start of a program. The counter's trap survives execve, so it is lifted here.
// Only the `possible` ones will be armed.
void start_traps(Traps possible);

void require_traps(Traps traps);
// Makes more of them possible, also for the code that is there already.
void allow_traps(Traps possible);
// Requires the counter's trap even if it was not `possible`.
void trap_counter();

void set_trap(Traps trap, bool armed);

// Each thread arms its own, before it runs the program's code.
inline void arm_required_traps(interpose::Thread& thread) {
  const Traps missing = required_traps.load(std::memory_order_relaxed) & ~thread.instruction_traps;
  if (missing == 0) [[likely]] {
    return;
  }
  set_trap(missing, true);
  thread.instruction_traps |= missing;
}

// Lets the monitor run an instruction that would trap.
class Lifted {
 public:
  Lifted(const interpose::Thread& thread, Traps trap) : trap_(thread.instruction_traps & trap) {
    set_trap(trap_, false);
  }
  Lifted(const Lifted&) = delete;
  Lifted& operator=(const Lifted&) = delete;
  ~Lifted() { set_trap(trap_, true); }

 private:
  Traps trap_;
};

}  // namespace rdtsc
