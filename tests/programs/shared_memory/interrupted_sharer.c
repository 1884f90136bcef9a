// A process is killed or stopped while it changes shared memory. The others go on, and in every
// variant find the same stores. The argument says what happens to it.
#include <signal.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

static volatile long* count;

static void CountForever(void) {
  for (;;) IncrementSlowly(count);
}

static void AwaitProgress(void) {
  for (const long goal = *count + 20; *count < goal;) CHECK(sched_yield() == 0);
}

static void ExpectStandstill(void) {
  const long reached = *count;
  CompareBetweenVariants(&reached, sizeof reached);
  CHECK(*count == reached);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  count = MapShared(-1, sizeof *count);
  for (int round = 0; round < 2 * kRounds; ++round) {
    const pid_t child = Spawn(CountForever);
    AwaitProgress();
    if (strcmp(argv[1], "stop") == 0) {
      CHECK(kill(child, SIGSTOP) == 0);
      CHECK(WIFSTOPPED(WaitFor(child, WUNTRACED)));
      ExpectStandstill();
      // In the other rounds, it is killed while it is stopped.
      if (round % 2 == 0) {
        CHECK(kill(child, SIGCONT) == 0);
        AwaitProgress();
      }
    }
    const int signal = strcmp(argv[1], "term") == 0 ? SIGTERM : SIGKILL;
    CHECK(kill(child, signal) == 0);
    ExpectDeath(child, signal);
    ExpectStandstill();
  }
  Say("outlived all children");
  return 0;
}
