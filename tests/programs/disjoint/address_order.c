// Prints letters in the order of a hash of their addresses, as a table keyed by pointers would.
#include <stdint.h>
#include <stdlib.h>

#include "tests/programs/support/check.h"

static const char kLetters[] = "abcdefghijklmnopqrstuvwxyz";

// Every bit of the address has a say in the order.
static uint64_t Hash(const char* pointer) {
  const uint64_t multiplier = 0x9e3779b97f4a7c15U;
  const uint64_t product = (uintptr_t)pointer * multiplier;
  return (product ^ product >> 32) * multiplier;
}

static int CompareHashes(const void* left, const void* right) {
  const uint64_t left_hash = Hash(*(const char* const*)left);
  const uint64_t right_hash = Hash(*(const char* const*)right);
  return (left_hash > right_hash) - (left_hash < right_hash);
}

int main(void) {
  const char* pointers[sizeof kLetters - 1];
  for (size_t i = 0; i < COUNT_OF(pointers); ++i) pointers[i] = &kLetters[i];
  qsort(pointers, COUNT_OF(pointers), sizeof pointers[0], CompareHashes);
  char order[sizeof kLetters] = "";
  for (size_t i = 0; i < COUNT_OF(pointers); ++i) order[i] = *pointers[i];
  Say("%s", order);
  Say("finished");
  return 0;
}
