// Mutexes and semaphores in shared memory work between processes.
#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

enum { kProcesses = 3, kSteps = 100 };

static struct {
  pthread_mutex_t mutex;
  sem_t semaphore;
  long under_mutex;
  long under_semaphore;
}* shared;

static void Count(void) {
  for (int step = 0; step < kSteps; ++step) {
    Lock(&shared->mutex);
    IncrementSlowly(&shared->under_mutex);
    Unlock(&shared->mutex);
    Await(&shared->semaphore);
    IncrementSlowly(&shared->under_semaphore);
    Post(&shared->semaphore);
  }
}

int main(void) {
  shared = MapShared(-1, sizeof *shared);
  InitSharedMutex(&shared->mutex, PTHREAD_MUTEX_STALLED);
  CHECK(sem_init(&shared->semaphore, 1, 1) == 0);
  pid_t children[kProcesses];
  for (int i = 0; i < kProcesses; ++i) children[i] = Spawn(Count);
  for (int i = 0; i < kProcesses; ++i) ExpectExit(children[i], 0);
  Say("counted to %ld and %ld", shared->under_mutex, shared->under_semaphore);
  return 0;
}
