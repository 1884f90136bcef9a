// CPUID offers nothing that yields values which mvx cannot replicate. This cannot pass natively.
#include <cpuid.h>

#include "tests/programs/support/io.h"

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    unsigned basic[4] = {0};
    unsigned extended[4] = {0};
    __cpuid(1, basic[0], basic[1], basic[2], basic[3]);
    __cpuid_count(7, 0, extended[0], extended[1], extended[2], extended[3]);
    CHECK((basic[3] & bit_SSE2) != 0);
    CHECK((basic[2] & bit_RDRND) == 0);
    CHECK((extended[1] & (bit_RDSEED | bit_RTM)) == 0);
    CHECK((extended[2] & bit_RDPID) == 0);
    // These include the number of the core.
    CompareBetweenVariants(basic, sizeof basic);
  }
  Say("hidden");
  return 0;
}
