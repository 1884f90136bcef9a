// Kills many children that do nothing but make calls, so that some die at each step of one.
#include <signal.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kChildren = 300, kWarmUpCalls = 200 };

int main(void) {
  const struct Pipe started = MakePipe(0);
  for (int i = 0; i < kChildren; ++i) {
    const pid_t child = Fork();
    for (long calls = 0; child == 0; ++calls) {
      if (calls == kWarmUpCalls) SendByte(started.writer);
      getppid();
    }
    AwaitByte(started.reader);
    CHECK(kill(child, SIGKILL) == 0);
    ExpectDeath(child, SIGKILL);
  }
  Say("%d children were killed", kChildren);
  return 0;
}
