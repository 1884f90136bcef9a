// A child can be stopped, by itself or its parent, and goes on where it was.
#include <signal.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void ExpectStop(pid_t child, int signal) {
  const int status = WaitFor(child, WUNTRACED);
  CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == signal);
  CHECK(kill(child, SIGCONT) == 0);
  const int resumed = WaitFor(child, WCONTINUED);
  CHECK(WIFCONTINUED(resumed));
  Say("stopped by signal %d and continued", signal);
}

int main(void) {
  const struct Pipe release = MakePipe(0);
  const pid_t child = Fork();
  if (child == 0) {
    // SIGTSTP does nothing in an orphaned process group, which the parent's may be.
    CHECK(setpgid(0, 0) == 0);
    CHECK(raise(SIGSTOP) == 0);
    char byte = 0;
    CHECK(read(release.reader, &byte, 1) == 1);
    _exit(3);
  }

  ExpectStop(child, SIGSTOP);
  const int signals[] = {SIGSTOP, SIGTSTP};
  for (size_t i = 0; i < COUNT_OF(signals); ++i) {
    CHECK(kill(child, signals[i]) == 0);
    ExpectStop(child, signals[i]);
  }
  SendByte(release.writer);
  ExpectExit(child, 3);
  return 0;
}
