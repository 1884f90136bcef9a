// A token goes round a ring of threads, from semaphore to semaphore.
#include "tests/programs/support/threads.h"

enum { kThreads = 4, kLaps = 100 };

static sem_t turns[kThreads];
static long passes;

THREAD(Pass) {
  const intptr_t self = (intptr_t)argument;
  for (int lap = 0; lap < kLaps; ++lap) {
    Await(&turns[self]);
    CHECK(passes++ % kThreads == self);
    Post(&turns[(self + 1) % kThreads]);
  }
  return NULL;
}

int main(void) {
  for (int i = 0; i < kThreads; ++i) CHECK(sem_init(&turns[i], 0, i == 0) == 0);
  RunThreads(kThreads, Pass);
  CHECK_FAILS(sem_trywait(&turns[1]), EAGAIN);
  const struct timespec deadline = Soon();
  CHECK_FAILS(sem_timedwait(&turns[1], &deadline), ETIMEDOUT);
  Say("%ld passes", passes);
  return 0;
}
