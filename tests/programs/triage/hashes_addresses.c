// Prints a table that is keyed by the low bits of addresses, whatever its input.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  enum { kBuckets = 61 };
  char table[kBuckets + 1] = "";
  for (int i = 0; i < kBuckets; ++i) table[i] = '.';
  // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the blocks are only keys.
  for (int i = 0; i < 20; ++i) table[(uint32_t)(uintptr_t)malloc(1) % kBuckets] = (char)('a' + i);
  for (int i = 0; i < kBuckets; ++i) {
    if (table[i] != '.') printf("%d ", i * table[i]);
  }
}
