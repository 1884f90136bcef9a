// Mappings and generated code.
#pragma once

#include <stddef.h>
#include <sys/mman.h>

#include "tests/programs/support/check.h"

static inline char* MapAnonymous(size_t size, int protection) {
  char* memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

// Returns the first address after `size` usable bytes. Touching it faults.
static inline char* MapUpToGuard(size_t size) {
  char* guard = MapAnonymous(size + kPageSize, PROT_READ | PROT_WRITE) + size;
  CHECK(mprotect(guard, kPageSize, PROT_NONE) == 0);
  return guard;
}

// Calls machine code often enough to have its sites rewritten.
static inline void ExpectCodeReturns(const void* code, long expected) {
  for (int round = 0; round < kRounds; ++round) {
    CHECK(((long (*)(void))code)() == expected);
  }
}

// Keeps the compiler from seeing that a pointer is invalid, and from replacing its use by a trap.
static inline void* Opaque(unsigned long address) {
  __asm__("" : "+r"(address));
  return (void*)address;
}
