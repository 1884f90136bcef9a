// The kernel itself writes the word of a contended priority-inheritance mutex.
#include "tests/programs/support/threads.h"

enum { kThreads = 4, kSteps = 100 };

static pthread_mutex_t mutex;
static long count;

THREAD(Count) {
  for (int step = 0; step < kSteps; ++step) {
    Lock(&mutex);
    IncrementSlowly(&count);
    Unlock(&mutex);
  }
  return NULL;
}

THREAD(FailToLock) {
  const struct timespec deadline = Soon();
  CHECK(pthread_mutex_timedlock(&mutex, &deadline) == ETIMEDOUT);
  return NULL;
}

int main(void) {
  pthread_mutexattr_t attributes;
  CHECK(pthread_mutexattr_init(&attributes) == 0);
  CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
  CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
  RunThreads(kThreads, Count);
  Lock(&mutex);
  RunThreads(kRounds, FailToLock);
  Unlock(&mutex);
  Say("counted to %ld", count);
  return 0;
}
