// What has to happen when memory becomes executable, before any of it runs. Needs the lock.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// `part` of a file has been mapped at `address`. Its RDTSC and CPUID are rewritten or made to trap,
// and its functions are detoured.
void prepare_mapped_code(Replica& replica, std::uint32_t known_file, Address address, Range part);

// For code of which nothing is known.
void prepare_unknown_code();

}  // namespace variants
