// Prints the outcome of a data race among 8 threads, which differs from run to run.
#include "tests/programs/support/threads.h"

enum { kThreads = 8, kSteps = 25 };

static pthread_barrier_t start;
static volatile unsigned long hash;
static volatile long count;

THREAD(Race) {
  Meet(&start);
  for (int step = 0; step < kSteps; ++step) {
    hash = hash * 31 + (uintptr_t)argument;
    IncrementSlowly(&count);
  }
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&start, NULL, kThreads) == 0);
  RunThreads(kThreads, Race);
  Say("%lx %ld", hash, count);
  return 0;
}
