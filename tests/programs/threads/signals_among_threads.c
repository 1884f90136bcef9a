// Queued signals that any thread may take are handled once each, by the same thread in all
// variants.
#include <stdatomic.h>

#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

enum { kThreads = 4, kSignalsEach = 50, kSignals = kThreads * kSignalsEach };

static pid_t receivers[kSignals];
static atomic_int handled;

HANDLER(Note) {
  CHECK(receivers[info->si_value.sival_int] == 0);
  receivers[info->si_value.sival_int] = ThreadId();
  ++handled;
}

THREAD(Send) {
  for (int i = 0; i < kSignalsEach; ++i) {
    const union sigval value = {.sival_int = (int)(intptr_t)argument * kSignalsEach + i};
    CHECK(sigqueue(getpid(), SIGRTMIN, value) == 0);
  }
  return NULL;
}

int main(void) {
  Handle(SIGRTMIN, Note, 0);
  // Threads that end while signals are on their way must leave them to the others.
  pthread_t threads[kThreads];
  StartAll(threads, kThreads, Send);
  ChangeMask(SIG_BLOCK, SIGRTMIN);
  JoinAll(threads, kThreads);
  ChangeMask(SIG_UNBLOCK, SIGRTMIN);
  CompareBetweenVariants(receivers, sizeof receivers);
  Say("handled %d signals", handled);
  return 0;
}
