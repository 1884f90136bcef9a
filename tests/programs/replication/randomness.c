// Every source of randomness gives all variants the same bytes.
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>

#include "tests/programs/support/io.h"

enum { kSize = 16 };

static void Compare(const void* bytes) {
  static char previous[kSize];
  CHECK(memcmp(bytes, previous, kSize) != 0);
  memcpy(previous, bytes, kSize);
  CompareBetweenVariants(bytes, kSize);
}

int main(int argc, char** argv) {
  Compare((const void*)getauxval(AT_RANDOM));
  const int device = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
  CHECK(device >= 0);
  for (int round = 0; round < kRounds; ++round) {
    char bytes[kSize];
    CHECK(getrandom(bytes, kSize, 0) == kSize);
    Compare(bytes);
    CHECK(read(device, bytes, kSize) == kSize);
    Compare(bytes);
  }
  Say("random bytes %s exec", argc == 1 ? "before" : "after");
  if (argc == 1) CHECK(execl(argv[0], argv[0], "again", NULL) == 0);
  return 0;
}
