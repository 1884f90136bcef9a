// Readers hold a lock together, and never see half of a writer's work.
#include "tests/programs/support/threads.h"

enum { kReaders = 4, kWriters = 2, kSteps = 100 };

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all_reading;
static long first;
static long second;
static long seen[kReaders][kSteps];

THREAD(Read) {
  CHECK(pthread_rwlock_rdlock(&lock) == 0);
  Meet(&all_reading);
  CHECK(pthread_rwlock_unlock(&lock) == 0);
  for (int step = 0; step < kSteps; ++step) {
    CHECK(pthread_rwlock_rdlock(&lock) == 0);
    CHECK(first == second);
    seen[(intptr_t)argument][step] = first;
    CHECK(pthread_rwlock_unlock(&lock) == 0);
    CHECK(sched_yield() == 0);
  }
  return NULL;
}

THREAD(Write) {
  for (int step = 0; step < kSteps; ++step) {
    CHECK(pthread_rwlock_wrlock(&lock) == 0);
    ++first;
    IncrementSlowly(&second);
    CHECK(pthread_rwlock_unlock(&lock) == 0);
  }
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&all_reading, NULL, kReaders + 1) == 0);
  pthread_t readers[kReaders];
  StartAll(readers, kReaders, Read);
  Meet(&all_reading);
  RunThreads(kWriters, Write);
  JoinAll(readers, kReaders);
  CompareBetweenVariants(seen, sizeof seen);
  Say("%ld writes", second);
  return 0;
}
