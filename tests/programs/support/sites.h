// System calls from the program's own code.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "tests/programs/support/check.h"

// Each use is a site of its own. Returns what the kernel does: a negative error number on failure.
__attribute__((always_inline)) static inline long RawCall(long number, long a, long b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}

// Runs a system call and an RDTSC that have not run before, until both are rewritten. Unlike the
// rest of libc's calls, these are sure to trap.
__attribute__((always_inline)) static inline void UseNewSites(void) {
  // A volatile counter keeps the loop from being unrolled into several sites.
  for (volatile int round = 0; round < kRounds; ++round) {
    CHECK(RawCall(SYS_getpid, 0, 0, 0) == getpid());
    CHECK(__builtin_ia32_rdtsc() != 0);
  }
}
