// A loop without calls waits for a handler, which runs in the same thread or in another.
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

static volatile sig_atomic_t rung;

HANDLER(Ring) { rung = 1; }

THREAD(Spin) {
  for (int round = 0; round < kRounds; ++round) {
    rung = 0;
    const struct itimerval once = {.it_value.tv_usec = 2000};
    CHECK(setitimer(ITIMER_REAL, &once, NULL) == 0);
    while (!rung) continue;
  }
  return NULL;
}

THREAD(SpinWithSignalBlocked) {
  ChangeMask(SIG_BLOCK, SIGALRM);
  return Spin(NULL);
}

int main(void) {
  Handle(SIGALRM, Ring, 0);
  Spin(NULL);
  Say("ended by its own handler");
  Join(Start(SpinWithSignalBlocked, NULL));
  Say("ended by another thread's handler");
  return 0;
}
