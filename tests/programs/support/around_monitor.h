// Calls from the monitor's own code, which are not intercepted. FindInstructions comes first.
#pragma once

#include <string.h>
#include <sys/syscall.h>

#include "tests/programs/support/check.h"

// A `syscall` and a jump to rbx.
static const void* instructions;

static inline void FindInstructions(void) {
  const char* gate = NULL;
  // THREAD_GATE in interpose/thread_offsets.h.
  __asm__("mov %%gs:160, %0" : "=r"(gate));
  instructions = memmem(gate, kPageSize, "\x0f\x05\xff\xe3", 4);
  CHECK(instructions != NULL);
}

static inline long RawCall(long number, const long arguments[6]) {
  register long r10 __asm__("r10") = arguments[3];
  register long r8 __asm__("r8") = arguments[4];
  register long r9 __asm__("r9") = arguments[5];
  __asm__ volatile("lea 1f(%%rip), %%rbx; jmp *%1; 1:"
                   : "+a"(number)
                   : "m"(instructions), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                     "r"(r10), "r"(r8), "r"(r9)
                   : "rbx", "rcx", "r11", "cc", "memory");
  return number;
}

#define RAW(name, ...) RawCall(SYS_##name, (const long[6]){__VA_ARGS__})
