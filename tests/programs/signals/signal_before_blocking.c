// A signal that lands just before a blocking call is not lost. Only its handler can end that call,
// so one loss hangs the program.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

enum { kSignals = 2000 };

static struct Pipe wake_up;

HANDLER(Wake) { SendByte(wake_up.writer); }

int main(void) {
  wake_up = MakePipe(0);
  const struct Pipe requests = MakePipe(0);
  Handle(SIGUSR1, Wake, SA_RESTART);

  const pid_t sender = Fork();
  if (sender == 0) {
    for (int i = 0; i < kSignals; ++i) {
      AwaitByte(requests.reader);
      CHECK(kill(getppid(), SIGUSR1) == 0);
    }
    _exit(0);
  }

  for (int i = 0; i < kSignals; ++i) {
    SendByte(requests.writer);
    // A growing delay sweeps the moment of arrival across the start of the read.
    for (int step = 0; step < i * 64; ++step) __asm__ volatile("");
    AwaitByte(wake_up.reader);
  }
  ExpectExit(sender, 0);
  Say("%d signals, none lost", kSignals);
  return 0;
}
