// Takes queued signals in order, while a fast timer's signal lands before and among their handlers.
#include <pthread.h>

#include "tests/programs/support/signals.h"

enum { kTicks = 1000, kQueued = 4 };

static volatile sig_atomic_t ticks;
static volatile sig_atomic_t taken;

HANDLER(OnTick) { ++ticks; }
HANDLER(OnQueued) { CHECK(info->si_value.sival_int == taken++); }

int main(void) {
  Handle(SIGALRM, OnTick, SA_RESTART);
  Handle(SIGRTMIN, OnQueued, 0);
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL) == 0);
  while (ticks < kTicks) {
    taken = 0;
    ChangeMask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < kQueued; ++i) {
      union sigval value = {.sival_ptr = NULL};
      value.sival_int = i;
      CHECK(pthread_sigqueue(pthread_self(), SIGRTMIN, value) == 0);
    }
    ChangeMask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(taken == kQueued);
  }
  StopTicking(ITIMER_REAL);
  Say("in order");
  return 0;
}
