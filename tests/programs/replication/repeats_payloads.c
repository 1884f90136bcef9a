// Reads and writes the same large blocks again and again, as a server of files does. With an
// argument, a follower's last copy of one block differs in a single byte.
#include "tests/programs/support/io.h"
#include "tests/programs/support/variants.h"

enum { kBlockSize = 40000, kBlocks = 4, kRepeats = 200 };

int main(int argc, __attribute__((unused)) char** argv) {
  static unsigned char block[kBlockSize];
  const bool differs = argc > 1 && IsFollower();
  const int file = open("blocks", O_RDWR | O_CREAT | O_TRUNC, 0600);
  // No compressor can shrink these.
  for (int i = 0; i < kBlocks; ++i) {
    for (size_t at = 0; at < sizeof block; ++at) block[at] = random();
    CHECK(write(file, block, sizeof block) == sizeof block);
  }
  unsigned long sum = 0;
  for (int i = 0; i < kBlocks * kRepeats; ++i) {
    // The file changes now and then, in a place that a glance at a block would miss.
    if (i % 100 == 50) CHECK(pwrite(file, &i, sizeof i, 1001) == sizeof i);
    CHECK(pread(file, block, sizeof block, (off_t)(i % kBlocks) * kBlockSize) == sizeof block);
    sum = sum * 3 + block[1001];
    block[20001] ^= differs && i == kBlocks * kRepeats - 1;
    CompareBetweenVariants(block, sizeof block);
  }
  Say("%lu", sum);
  return 0;
}
