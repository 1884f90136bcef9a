// Each thread's errno and thread-local variables stay as they are across calls.
#include "tests/programs/support/threads.h"

static _Thread_local volatile intptr_t own[64];

THREAD(Check) {
  for (size_t i = 0; i < COUNT_OF(own); ++i) own[i] = (intptr_t)argument;
  const pthread_t self = pthread_self();
  for (int round = 0; round < kRounds; ++round) {
    errno = EXDEV;
    CHECK(sched_yield() == 0);
    CHECK(*(volatile int*)&errno == EXDEV && pthread_equal(pthread_self(), self));
    for (size_t i = 0; i < COUNT_OF(own); ++i) CHECK(own[i] == (intptr_t)argument);
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  Check(NULL);
  for (int batch = atoi(argv[1]); batch > 0; --batch) RunThreads(4, Check);
  Say("all threads kept their state");
  return 0;
}
