// What the program is told about the CPU.
#pragma once

#include <cstdint>

#include "rdtsc/instructions.h"

namespace rdtsc {

// Whether ecx is an input for this leaf. For others it may hold anything.
bool has_subleaves(std::uint32_t leaf);

// The real answer, without the features whose results no trap can replicate, and with the same
// core id on every core. Needs the lock.
Answer masked_cpuid(const interpose::Thread& thread);

}  // namespace rdtsc
