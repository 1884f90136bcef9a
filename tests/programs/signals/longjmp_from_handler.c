// Handlers that never return leave nothing behind, even when they abandon a blocking call.
#include <setjmp.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

static sigjmp_buf recovery;

HANDLER(Leave) { siglongjmp(recovery, 1); }

static void LeaveRaise(void) {
  if (sigsetjmp(recovery, 1) != 0) return;
  raise(SIGUSR1);
  CHECK(!"the handler runs");
}

// The jump restores a mask that blocks the timer, so no tick finds a stale `recovery`.
static void LeaveRead(int fd) {
  if (sigsetjmp(recovery, 1) != 0) return;
  ChangeMask(SIG_UNBLOCK, SIGALRM);
  AwaitByte(fd);
  CHECK(!"the read never ends");
}

int main(void) {
  Handle(SIGUSR1, Leave, 0);
  // Enough to exhaust any stack on which each jump leaked a frame.
  for (int round = 0; round < 5000; ++round) LeaveRaise();
  CHECK(!IsBlocked(SIGUSR1));
  Say("left a handler many times");

  const struct Pipe silent = MakePipe(0);
  Handle(SIGALRM, Leave, SA_RESTART);
  ChangeMask(SIG_BLOCK, SIGALRM);
  StartTicking(ITIMER_REAL);
  for (int round = 0; round < kRounds; ++round) LeaveRead(silent.reader);
  StopTicking(ITIMER_REAL);
  Say("left a blocking read");
  return 0;
}
