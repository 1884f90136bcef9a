// The kernel's own vDSO, which the monitor may use though the program may not.
#pragma once

#include <optional>

#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

namespace interpose {

void set_kernel_vdso(Address image);

// Answers clock_gettime, gettimeofday or time without a system call, if it can. RDTSC must not be
// trapping.
std::optional<long> read_clock(std::uint32_t number, const syscalls::Arguments& arguments);

// For when the vDSO has made a system call after all, as it does with some clock sources.
void stop_using_kernel_vdso();

}  // namespace interpose
