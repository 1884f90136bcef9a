// The child of a thread has that thread alone, and can make more.
#include "tests/programs/support/busy_threads.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/sites.h"

enum { kThreads = 3 };

static _Thread_local void* own;

THREAD(Echo) { return argument; }

THREAD(ForkRepeatedly) {
  own = argument;
  for (int round = 0; round < kRounds; ++round) {
    const pid_t child = Fork();
    if (child == 0) {
      CHECK(ThreadId() == getpid());
      UseNewSites();
      _exit((int)(intptr_t)Join(Start(Echo, own)));
    }
    ExpectExit(child, (int)(intptr_t)argument);
  }
  return NULL;
}

int main(void) {
  StartBusyThreads();
  RunThreads(kThreads, ForkRepeatedly);
  Say("every child came from its own thread");
  return 0;
}
