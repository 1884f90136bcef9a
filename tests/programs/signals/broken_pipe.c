// SIGPIPE, which the kernel raises in the leader alone, reaches every variant.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

static int broken;
static volatile sig_atomic_t handled;

HANDLER(Count) { ++handled; }

static void Write(void) { CHECK_FAILS(write(broken, "x", 1), EPIPE); }

int main(void) {
  const struct Pipe channel = MakePipe(0);
  CHECK(close(channel.reader) == 0);
  broken = channel.writer;

  ExpectDeath(Spawn(Write), SIGPIPE);
  Handle(SIGPIPE, Count, 0);
  for (int round = 1; round <= kRounds; ++round) {
    Write();
    CHECK(handled == round);
  }
  CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
  Write();
  Say("SIGPIPE can be fatal, handled and ignored");
  return 0;
}
