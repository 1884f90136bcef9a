// Processes race on anonymous shared memory, with the same outcome in every variant.
#include <stdatomic.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

enum { kProcesses = 4, kThreads = 2, kSteps = 100 };

static struct {
  atomic_int exact;
  long lossy;
  pid_t order[kProcesses * kThreads * kSteps];
}* shared;

THREAD(Race) {
  const pid_t self = ThreadId();
  for (int step = 0; step < kSteps; ++step) {
    shared->order[shared->exact++] = self;
    IncrementSlowly(&shared->lossy);
  }
  return NULL;
}

static void RaceInThreads(void) { RunThreads(kThreads, Race); }

int main(void) {
  shared = MapShared(-1, sizeof *shared);
  pid_t children[kProcesses];
  for (int i = 0; i < kProcesses; ++i) children[i] = Spawn(RaceInThreads);
  for (int i = 0; i < kProcesses; ++i) ExpectExit(children[i], 0);
  CompareBetweenVariants(shared, sizeof *shared);
  Say("%d steps", shared->exact);
  return 0;
}
