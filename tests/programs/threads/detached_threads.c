// Detached threads free their own stacks, which later threads use again. A musl thread unmaps the
// stack that it is running on.
#include "tests/programs/support/threads.h"

enum { kWaves = 20, kThreads = 8 };

static pthread_key_t key;
static sem_t ended;

static void Destroy(void* semaphore) { Post(semaphore); }

THREAD(End) {
  CHECK(pthread_setspecific(key, &ended) == 0);
  return NULL;
}

int main(void) {
  CHECK(sem_init(&ended, 0, 0) == 0);
  CHECK(pthread_key_create(&key, Destroy) == 0);
  for (int wave = 0; wave < kWaves; ++wave) {
    for (int i = 0; i < kThreads; ++i) CHECK(pthread_detach(Start(End, NULL)) == 0);
    for (int i = 0; i < kThreads; ++i) Await(&ended);
  }
  Say("all destructors ran");
  return 0;
}
