// A number that names no call gives ENOSYS, at a new site and at a rewritten one.
#include <limits.h>

#include "tests/programs/support/sites.h"

__attribute__((noinline)) static long Call(long number) { return RawCall(number, 0, 0, 0); }

int main(void) {
  const long numbers[] = {100000, -1, 1023, INT_MAX, INT_MIN};
  for (size_t i = 0; i < COUNT_OF(numbers); ++i) {
    for (int round = 0; round < kRounds; ++round) {
      CHECK(Call(numbers[i]) == -ENOSYS);
      CHECK(Call(SYS_getpid) == getpid());
    }
    Say("call %ld: ENOSYS", numbers[i]);
  }
  return 0;
}
