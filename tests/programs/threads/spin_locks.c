// Threads spin on a lock whose holder is in a call.
#include "tests/programs/support/threads.h"

enum { kThreads = 3 };

static pthread_spinlock_t lock;
static pthread_barrier_t start;
static long count;

THREAD(Count) {
  Meet(&start);
  for (int round = 0; round < kRounds; ++round) {
    CHECK(pthread_spin_lock(&lock) == 0);
    const long before = count;
    // A call that blocks is sure to let the others run.
    CHECK(usleep(100) == 0);
    count = before + 1;
    CHECK(pthread_spin_unlock(&lock) == 0);
  }
  return NULL;
}

int main(void) {
  CHECK(pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE) == 0);
  CHECK(pthread_barrier_init(&start, NULL, kThreads) == 0);
  RunThreads(kThreads, Count);
  Say("counted to %ld", count);
  return 0;
}
