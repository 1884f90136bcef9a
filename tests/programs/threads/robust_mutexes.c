// When a thread ends with a robust mutex, the kernel marks the mutex and wakes a waiter.
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

static pthread_mutex_t mutex;
static sem_t locked;

THREAD(EndWithMutex) {
  Lock(&mutex);
  Post(&locked);
  AwaitState(getpid(), 'S');
  return NULL;
}

int main(void) {
  InitSharedMutex(&mutex, PTHREAD_MUTEX_ROBUST);
  CHECK(sem_init(&locked, 0, 0) == 0);
  for (int round = 0; round < kRounds; ++round) {
    const pthread_t owner = Start(EndWithMutex, NULL);
    Await(&locked);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0);
    Unlock(&mutex);
    Join(owner);
    Say("recovered while waiting");
  }

  Join(Start(EndWithMutex, NULL));
  CHECK(pthread_mutex_trylock(&mutex) == EOWNERDEAD);
  Unlock(&mutex);
  CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
  Say("not recovered");
  return 0;
}
