// Asking for the time-stamp counter to be readable does not let the variants read their own.
#include <sys/prctl.h>

#include "tests/programs/support/io.h"

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    int mode = 0;
    CHECK(prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0);
    CHECK(prctl(PR_GET_TSC, &mode) == 0 && mode == PR_TSC_ENABLE);
    const unsigned long long counter = __builtin_ia32_rdtsc();
    CompareBetweenVariants(&counter, sizeof counter);
  }
  Say("the counter is readable");
  return 0;
}
