// What has to happen when memory becomes executable, before any of it runs. Needs the lock.
#pragma once

#include "rdtsc/traps.h"
#include "variants/state/replica.h"

namespace variants {

// `part` of a file has been mapped at `address`. Its RDTSC and CPUID are rewritten or made to trap,
// and its functions are detoured.
void prepare_mapped_code(Replica& replica, std::uint32_t known_file, Address address, Range part);

// For code of which nothing is known.
void prepare_unknown_code();

// The traps that a process with followers may need.
inline rdtsc::Traps possible_traps() {
  return settings().trap_cpuid ? rdtsc::kBothTraps : rdtsc::kCounterTrap;
}

}  // namespace variants
