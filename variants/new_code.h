// What has to happen when memory becomes executable, before any of it runs. Needs the lock.
#pragma once

#include <cstdint>

#include "variants/replica.h"

namespace variants {

// `part` of a file has been mapped at `address`. Its RDTSC and CPUID are rewritten or made to trap,
// and its functions are detoured.
void prepare_mapped_code(const Replica& replica, std::uint32_t known_file,
                         interpose::Address address, interpose::Range part);

// Whether code has been mapped whose behaviour depends on the address of its thread-local storage.
// That storage then gets the same address in all variants.
bool needs_common_thread_storage();

// For code of which nothing is known.
void prepare_unknown_code();

}  // namespace variants
