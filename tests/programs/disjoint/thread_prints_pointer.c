// One of many busy threads reveals an address, and all of them have work left afterwards.
#include "tests/programs/support/threads.h"

enum { kThreads = 32, kSteps = 50 };

static pthread_barrier_t start;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long count;

THREAD(Count) {
  Meet(&start);
  for (int step = 0; step < kSteps; ++step) {
    if ((intptr_t)argument == kThreads / 2 && step == kSteps / 2) Say("%p", (void*)&count);
    Lock(&mutex);
    IncrementSlowly(&count);
    Unlock(&mutex);
  }
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&start, NULL, kThreads) == 0);
  RunThreads(kThreads, Count);
  CHECK(count == (long)kThreads * kSteps);
  Say("finished");
  return 0;
}
