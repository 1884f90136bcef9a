// Prints its pid, then the number of each signal that it gets, up to SIGTERM. With an argument it
// first becomes a daemon, and the first process exits with status 7.
#include "tests/programs/support/children.h"
#include "tests/programs/support/signals.h"

static volatile sig_atomic_t last_signal;

HANDLER(Note) { last_signal = signal; }

int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) {
    if (Fork() != 0) return 7;
    CHECK(setsid() > 0);
    if (Fork() != 0) return 0;
  }

  const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTERM};
  for (size_t i = 0; i < COUNT_OF(signals); ++i) {
    ChangeMask(SIG_BLOCK, signals[i]);
    Handle(signals[i], Note, 0);
  }
  Say("%d", getpid());

  sigset_t none;
  sigemptyset(&none);
  while (last_signal != SIGTERM) {
    CHECK_FAILS(sigsuspend(&none), EINTR);
    Say("signal %d", last_signal);
  }
  return 0;
}
