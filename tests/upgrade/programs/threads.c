// Threads take a lock in an order that only the recording can repeat.
#include <pthread.h>
#include <sched.h>

#include "check.h"

enum { kThreads = 4, kSteps = 50 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char order[kThreads * kSteps + 1];
static int length;

static void* Work(void* letter) {
  for (int step = 0; step < kSteps; ++step) {
    pthread_mutex_lock(&lock);
    order[length++] = *(const char*)letter;
    pthread_mutex_unlock(&lock);
    sched_yield();
  }
  return NULL;
}

int main(void) {
  static char letters[] = "abcd";
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; ++i)
    CHECK(pthread_create(&threads[i], NULL, Work, &letters[i]) == 0);
  for (int i = 0; i < kThreads; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
  dprintf(STDOUT_FILENO, "%d steps: %s\n", length, order);
}
