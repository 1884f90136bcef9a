// Programs that have inherited no memory map the same file, and count in it under a mutex.
#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

enum { kProcesses = 3, kSteps = 100 };

struct Counter {
  pthread_mutex_t mutex;
  pthread_barrier_t all_mapped;
  long count;
  pid_t owners[kProcesses * kSteps];
};

static struct Counter* MapCounter(void) {
  const int fd = open("counter", O_RDWR | O_CREAT, 0600);
  CHECK(fd >= 0);
  struct Counter* counter = ResizeAndMap(fd, sizeof *counter);
  CHECK(close(fd) == 0);
  return counter;
}

static void Create(void) {
  struct Counter* counter = MapCounter();
  InitSharedMutex(&counter->mutex, PTHREAD_MUTEX_STALLED);
  pthread_barrierattr_t attributes;
  CHECK(pthread_barrierattr_init(&attributes) == 0);
  CHECK(pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
  CHECK(pthread_barrier_init(&counter->all_mapped, &attributes, kProcesses) == 0);
}

static void Count(void) {
  struct Counter* counter = MapCounter();
  Meet(&counter->all_mapped);
  for (int step = 0; step < kSteps; ++step) {
    Lock(&counter->mutex);
    counter->owners[counter->count] = getpid();
    IncrementSlowly(&counter->count);
    Unlock(&counter->mutex);
  }
  CompareBetweenVariants(counter->owners, sizeof counter->owners);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    Count();
    return 0;
  }
  ExpectExit(Spawn(Create), 0);
  pid_t children[kProcesses];
  for (int i = 0; i < kProcesses; ++i) {
    children[i] = Fork();
    if (children[i] == 0) CHECK(execl(argv[0], argv[0], "count", NULL) == 0);
  }
  for (int i = 0; i < kProcesses; ++i) ExpectExit(children[i], 0);
  Say("counted to %ld", MapCounter()->count);
  return 0;
}
