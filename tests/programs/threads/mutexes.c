// A contended mutex excludes, and every variant's threads get it in the same order.
#include "tests/programs/support/threads.h"

enum { kThreads = 4, kSteps = 200 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long count;
static char owners[kThreads * kSteps];

THREAD(Count) {
  for (int step = 0; step < kSteps; ++step) {
    Lock(&mutex);
    owners[count] = (char)(intptr_t)argument;
    IncrementSlowly(&count);
    Unlock(&mutex);
  }
  return NULL;
}

THREAD(FailToLock) {
  CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
  const struct timespec deadline = Soon();
  CHECK(pthread_mutex_timedlock(&mutex, &deadline) == ETIMEDOUT);
  return NULL;
}

int main(void) {
  RunThreads(kThreads, Count);
  CompareBetweenVariants(owners, sizeof owners);
  Lock(&mutex);
  RunThreads(kRounds, FailToLock);
  Say("counted to %ld", count);
  return 0;
}
