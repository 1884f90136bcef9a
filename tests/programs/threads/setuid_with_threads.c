// libc changes the ids of all threads, by sending each a signal and waiting for its handler.
#include "tests/programs/support/busy_threads.h"

enum { kThreads = 4, kNobody = 65534 };

static pthread_barrier_t barrier;
static uid_t target;

THREAD(ChangeOrWatch) {
  for (int round = 0; round < kRounds; ++round) {
    if ((intptr_t)argument == round) CHECK(setuid(target) == 0);
    Meet(&barrier);
    CHECK(syscall(SYS_getuid) == target && syscall(SYS_geteuid) == target);
    Meet(&barrier);
  }
  return NULL;
}

int main(void) {
  target = getuid() == 0 ? kNobody : getuid();
  CHECK(pthread_barrier_init(&barrier, NULL, kThreads) == 0);
  StartBusyThreads();
  RunThreads(kThreads, ChangeOrWatch);
  CHECK_FAILS(setuid(0), EPERM);
  RunThreads(kThreads, ChangeOrWatch);
  Say("all threads are user %d", getuid());
  return 0;
}
