// Every variant runs a handler at the same point of its work, however the signal is timed.
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

enum { kTicks = 40 };

static volatile long progress;
static volatile sig_atomic_t ticks;
static long progress_at_tick[kTicks];

HANDLER(Note) {
  if (ticks < kTicks) progress_at_tick[ticks++] = progress;
}

int main(void) {
  Handle(SIGALRM, Note, SA_RESTART);
  StartTicking(ITIMER_REAL);
  while (ticks < kTicks) {
    for (int step = 0; step < 1000; ++step) ++progress;
    CHECK(getppid() > 0);
  }
  StopTicking(ITIMER_REAL);
  CompareBetweenVariants(progress_at_tick, sizeof progress_at_tick);
  Say("%d ticks", ticks);
  return 0;
}
