// RDTSC and RDTSCP agree between variants and never go back, also after fork and exec.
#include <stdint.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kReads = 2000 };

static void ReadCounter(void) {
  static uint64_t counters[kReads];
  static uint64_t processors[kReads];
  for (int i = 0; i < kReads; ++i) {
    // The instructions must clear the upper halves of these.
    uint64_t low = ~0UL, high = ~0UL;
    if (i % 2 == 0) {
      __asm__ volatile("lfence; rdtsc" : "+a"(low), "+d"(high));
    } else {
      processors[i] = ~0UL;
      __asm__ volatile("rdtscp" : "+a"(low), "+d"(high), "+c"(processors[i]));
    }
    CHECK((low | high | processors[i]) >> 32 == 0);
    counters[i] = high << 32 | low;
    CHECK(i == 0 || counters[i] >= counters[i - 1]);
  }
  CHECK(counters[kReads - 1] > counters[0]);
  CompareBetweenVariants(counters, sizeof counters);
  CompareBetweenVariants(processors, sizeof processors);
  Say("the counter advances");
}

int main(int argc, char** argv) {
  ReadCounter();
  if (argc > 1) return 0;
  ExpectExit(Spawn(ReadCounter), 0);
  CHECK(execl(argv[0], argv[0], "again", NULL) == 0);
  return 0;
}
