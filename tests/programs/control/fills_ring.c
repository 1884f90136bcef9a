// Waits for the end of its input, then writes far more than a ring holds.
#include "tests/programs/support/io.h"

int main(void) {
  Say("ready");
  AwaitEnd(STDIN_FILENO);
  static int block[1 << 14];
  for (int i = 0; i < 1024; ++i) {
    // A block that came again would not go through the ring.
    for (size_t at = 0; at < COUNT_OF(block); ++at) block[at] = i;
    CompareBetweenVariants(block, sizeof block);
  }
  Say("finished");
  return 0;
}
