// Asks that RDTSC should fault, and then executes it. Under the release it does not fault.
#include <sys/prctl.h>
#include <x86intrin.h>

#include "check.h"

int main(void) {
  const int result = prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
  dprintf(STDOUT_FILENO, "prctl: %d\n", result);
  for (int round = 0; round < kRounds; ++round) dprintf(STDOUT_FILENO, "counter %llu\n", __rdtsc());
}
