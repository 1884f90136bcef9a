// Asks for RDRAND with a CPUID whose two bytes lie in different cache lines.
#include <cpuid.h>

#include "tests/programs/support/check.h"

int main(void) {
  unsigned eax = 1, ebx = 0, ecx = 0, edx = 0;
  __asm__ volatile(".p2align 6; .fill 63, 1, 0x90; cpuid"
                   : "+a"(eax), "=b"(ebx), "+c"(ecx), "=d"(edx));
  Say("%s", (ecx & bit_RDRND) == 0 ? "hidden" : "offered");
  return 0;
}
