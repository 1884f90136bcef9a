// Calls from the monitor's own code, which are not intercepted. FindInstructions comes first.
#pragma once

#include <string.h>
#include <sys/syscall.h>

#include "tests/programs/support/check.h"

// A `syscall` and a `ret`.
static const char* instructions;

static inline void FindInstructions(void) {
  // THREAD_GATE in interpose/thread_offsets.h. The monitor's compiled code lies before the gate.
  __asm__("mov %%gs:160, %0" : "=r"(instructions));
  while (memcmp(instructions, "\x0f\x05\xc3", 3) != 0) --instructions;
}

static inline long RawCall(long number, const long arguments[6]) {
  register long r10 __asm__("r10") = arguments[3];
  register long r8 __asm__("r8") = arguments[4];
  register long r9 __asm__("r9") = arguments[5];
  // The call must spare the red zone.
  __asm__ volatile("sub $128, %%rsp; call *%1; add $128, %%rsp"
                   : "+a"(number)
                   : "b"(instructions), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                     "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "cc", "memory");
  return number;
}

#define RAW(name, ...) RawCall(SYS_##name, (const long[6]){__VA_ARGS__})
