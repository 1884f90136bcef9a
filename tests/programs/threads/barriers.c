// No thread passes a barrier early, and all variants pick the same one as the serial thread.
#include "tests/programs/support/threads.h"

enum { kThreads = 6, kPhases = 50 };

static pthread_barrier_t barrier;
static int phases[kThreads];
static int chosen[kPhases];
static int chosen_count;

THREAD(Advance) {
  const int self = (int)(intptr_t)argument;
  for (int phase = 1; phase <= kPhases; ++phase) {
    phases[self] = phase;
    if (Meet(&barrier)) chosen[chosen_count++] = self;
    for (int other = 0; other < kThreads; ++other) CHECK(phases[other] == phase);
    Meet(&barrier);
  }
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&barrier, NULL, kThreads) == 0);
  RunThreads(kThreads, Advance);
  CompareBetweenVariants(chosen, sizeof chosen);
  Say("%d phases", chosen_count);
  return 0;
}
