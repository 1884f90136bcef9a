// Waits for the end of its input, then writes far more than a ring holds.
#include "tests/programs/support/io.h"

int main(void) {
  Say("ready");
  AwaitEnd(STDIN_FILENO);
  static char block[1 << 16];
  for (int i = 0; i < 1024; ++i) CompareBetweenVariants(block, sizeof block);
  Say("finished");
  return 0;
}
