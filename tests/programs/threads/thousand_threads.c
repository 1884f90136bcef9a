// 1,000 threads are alive at once.
#include <stdatomic.h>

#include "tests/programs/support/threads.h"

enum { kThreads = 1000, kStackSize = 16 * kPageSize };

static pthread_barrier_t all_alive;
static atomic_int arrived;

THREAD(Arrive) {
  ++arrived;
  Meet(&all_alive);
  CHECK(arrived == kThreads);
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&all_alive, NULL, kThreads) == 0);
  pthread_attr_t attributes;
  CHECK(pthread_attr_init(&attributes) == 0);
  CHECK(pthread_attr_setstacksize(&attributes, kStackSize) == 0);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    CHECK(pthread_create(&threads[i], &attributes, Arrive, NULL) == 0);
  }
  JoinAll(threads, kThreads);
  Say("%d threads met", arrived);
  return 0;
}
