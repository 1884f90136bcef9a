// All threads block a signal whose action is to kill, and one of them waits for it.
#include "tests/programs/support/busy_threads.h"
#include "tests/programs/support/signals.h"

static sem_t taken;

THREAD(Take) {
  const sigset_t set = Only(SIGTERM);
  for (int i = 0; i < 2 * kRounds; ++i) {
    int signal = 0;
    CHECK(sigwait(&set, &signal) == 0);
    Say("took signal %d", signal);
    Post(&taken);
  }
  return NULL;
}

int main(void) {
  CHECK(sem_init(&taken, 0, 0) == 0);
  ChangeMask(SIG_BLOCK, SIGTERM);
  StartBusyThreads();
  const pthread_t thread = Start(Take, NULL);
  for (int round = 0; round < kRounds; ++round) {
    CHECK(kill(getpid(), SIGTERM) == 0);
    Await(&taken);
    CHECK(pthread_kill(thread, SIGTERM) == 0);
    Await(&taken);
  }
  Join(thread);
  return 0;
}
