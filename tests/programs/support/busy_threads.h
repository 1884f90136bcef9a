// Threads that never end, for tests of what must work in their presence.
#pragma once

#include "tests/programs/support/threads.h"

static sem_t busy_thread_started;

THREAD(CallForever) {
  Post(&busy_thread_started);
  for (;;) CHECK(sched_yield() == 0);
  return NULL;
}

THREAD(ReadForever) {
  const struct Pipe silent = MakePipe(O_CLOEXEC);
  Post(&busy_thread_started);
  AwaitByte(silent.reader);
  return NULL;
}

THREAD(WaitForever) {
  sem_t never;
  CHECK(sem_init(&never, 0, 0) == 0);
  Post(&busy_thread_started);
  Await(&never);
  return NULL;
}

// One keeps making calls, one blocks on a descriptor and one on a futex.
static inline void StartBusyThreads(void) {
  ThreadBody* const bodies[] = {CallForever, ReadForever, WaitForever};
  CHECK(sem_init(&busy_thread_started, 0, 0) == 0);
  for (size_t i = 0; i < COUNT_OF(bodies); ++i) {
    Start(bodies[i], NULL);
    Await(&busy_thread_started);
  }
}
