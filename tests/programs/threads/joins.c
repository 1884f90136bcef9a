// Every way of joining yields the thread's result, and every variant sees it end at the same point.
#include "tests/programs/support/threads.h"

enum { kThreads = 50, kDepth = 10 };

static sem_t may_end;

THREAD(EndWhenTold) {
  Await(&may_end);
  pthread_exit(argument);
}

THREAD(Nest) {
  const intptr_t depth = (intptr_t)argument;
  return depth == kDepth ? argument : Join(Start(Nest, (void*)(depth + 1)));
}

int main(void) {
  CHECK(sem_init(&may_end, 0, 0) == 0);
  for (intptr_t i = 0; i < kThreads; ++i) {
    const pthread_t thread = Start(EndWhenTold, (void*)i);
    CHECK(pthread_tryjoin_np(thread, NULL) == EBUSY);
    if (i < kRounds) {
      const struct timespec deadline = Soon();
      CHECK(pthread_timedjoin_np(thread, NULL, &deadline) == ETIMEDOUT);
    }
    Post(&may_end);

    // This reads the word that the kernel clears, without a call.
    void* result = NULL;
    long polls = 0;
    for (; pthread_tryjoin_np(thread, &result) == EBUSY; ++polls) CHECK(sched_yield() == 0);
    CompareBetweenVariants(&polls, sizeof polls);
    CHECK(result == (void*)i);
  }
  Say("joined to a depth of %d", (int)(intptr_t)Join(Start(Nest, NULL)));
  return 0;
}
