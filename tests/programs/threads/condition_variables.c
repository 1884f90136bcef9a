// Producers hand items to consumers through one slot, and each item arrives once.
#include "tests/programs/support/threads.h"

enum { kPairs = 3, kItems = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
static int slot;
static long sums[kPairs];

THREAD(Produce) {
  for (int item = 1; item <= kItems; ++item) {
    Lock(&mutex);
    while (slot != 0) CHECK(pthread_cond_wait(&emptied, &mutex) == 0);
    slot = item;
    CHECK(pthread_cond_signal(&filled) == 0);
    Unlock(&mutex);
  }
  return NULL;
}

THREAD(Consume) {
  for (int item = 0; item < kItems; ++item) {
    Lock(&mutex);
    while (slot == 0) CHECK(pthread_cond_wait(&filled, &mutex) == 0);
    sums[(intptr_t)argument] += slot;
    slot = 0;
    Unlock(&mutex);
    CHECK(pthread_cond_broadcast(&emptied) == 0);
  }
  return NULL;
}

int main(void) {
  pthread_t producers[kPairs];
  StartAll(producers, kPairs, Produce);
  RunThreads(kPairs, Consume);
  JoinAll(producers, kPairs);
  CompareBetweenVariants(sums, sizeof sums);

  Lock(&mutex);
  const struct timespec deadline = Soon();
  CHECK(pthread_cond_timedwait(&filled, &mutex, &deadline) == ETIMEDOUT);

  long total = 0;
  for (int i = 0; i < kPairs; ++i) total += sums[i];
  Say("the items add up to %ld", total);
  return 0;
}
