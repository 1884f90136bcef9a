// Handlers nest, or wait for one another, as their masks say.
#include "tests/programs/support/signals.h"

static volatile sig_atomic_t depth;
static volatile sig_atomic_t repeats_left;

HANDLER(Inner) { Say("inner at depth %d", depth); }

HANDLER(Outer) {
  Say("enter depth %d", ++depth);
  CHECK(kill(getpid(), SIGUSR2) == 0);
  if (repeats_left-- > 0) CHECK(kill(getpid(), SIGUSR1) == 0);
  Say("leave depth %d", depth--);
}

static void Run(const char* title, int flags, int masked) {
  Say("%s", title);
  const struct sigaction action = {
      .sa_sigaction = Outer, .sa_mask = Only(masked), .sa_flags = SA_SIGINFO | flags};
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  repeats_left = 8;
  CHECK(kill(getpid(), SIGUSR1) == 0);
  CHECK(repeats_left == -1 && !IsBlocked(SIGUSR1) && !IsBlocked(SIGUSR2));
}

int main(void) {
  Handle(SIGUSR2, Inner, 0);
  Run("deferred", 0, SIGHUP);
  Run("SA_NODEFER", SA_NODEFER, SIGHUP);
  Run("inner signal masked", 0, SIGUSR2);
  return 0;
}
