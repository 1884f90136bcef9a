// Finds its library through $ORIGIN, which the loader takes from /proc/self/exe.
#include "tests/programs/support/check.h"

long CallFromLibrary(void);

int main(void) {
  for (int round = 0; round < kRounds; ++round) CHECK(CallFromLibrary() == getpid());
  Say("the library beside the program was loaded");
  return 0;
}
