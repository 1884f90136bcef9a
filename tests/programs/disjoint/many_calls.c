// Makes enough calls, from libc and from its own code, for start-up not to count.
#include "tests/programs/support/sites.h"

enum { kCalls = 10000 };

int main(void) {
  for (int i = 0; i < kCalls; ++i) CHECK(RawCall(SYS_getpid, 0, 0, 0) == getpid());
  Say("finished");
  return 0;
}
