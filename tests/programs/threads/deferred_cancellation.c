// A request to cancel waits until it is enabled and the thread comes to a cancellation point.
#include "tests/programs/support/threads.h"

static sem_t disabled;
static sem_t requested;
static volatile int progress;

THREAD(Defer) {
  CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0);
  Post(&disabled);
  Await(&requested);
  progress = 1;
  CHECK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL) == 0);
  CHECK(sched_yield() == 0);
  progress = 2;
  pthread_testcancel();
  progress = 3;
  return NULL;
}

THREAD(CountUntilCancelled) {
  for (;; ++progress) {
    CHECK(sched_yield() == 0);
    pthread_testcancel();
  }
  return NULL;
}

int main(void) {
  CHECK(sem_init(&disabled, 0, 0) == 0 && sem_init(&requested, 0, 0) == 0);
  for (int round = 0; round < kRounds; ++round) {
    pthread_t thread = Start(Defer, NULL);
    Await(&disabled);
    CHECK(pthread_cancel(thread) == 0);
    Post(&requested);
    CHECK(Join(thread) == PTHREAD_CANCELED);
    Say("cancelled after step %d", progress);

    thread = Start(CountUntilCancelled, NULL);
    while (progress < 10) CHECK(sched_yield() == 0);
    CHECK(pthread_cancel(thread) == 0);
    CHECK(Join(thread) == PTHREAD_CANCELED);
    const int reached = progress;
    CompareBetweenVariants(&reached, sizeof reached);
  }
  return 0;
}
