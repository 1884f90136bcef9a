// A signal goes to the thread that it names, or else to the one that does not block it.
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

enum { kThreads = 4 };

static sem_t progressed;
static sem_t may_end;
static _Thread_local int self = -1;
static volatile int receiver;

HANDLER(Note) {
  receiver = self;
  Post(&progressed);
}

THREAD(Receive) {
  self = (int)(intptr_t)argument;
  CHECK(IsBlocked(SIGUSR2));
  if (self == kThreads - 1) ChangeMask(SIG_UNBLOCK, SIGUSR2);
  Post(&progressed);
  Await(&may_end);
  return NULL;
}

int main(void) {
  CHECK(sem_init(&progressed, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0);
  ChangeMask(SIG_BLOCK, SIGUSR2);
  pthread_t threads[kThreads];
  StartAll(threads, kThreads, Receive);
  for (int i = 0; i < kThreads; ++i) Await(&progressed);
  // Actions belong to the process, so they also hold for threads that already exist.
  Handle(SIGUSR1, Note, 0);
  Handle(SIGUSR2, Note, 0);

  for (int round = 0; round < kRounds; ++round) {
    for (int i = 0; i < kThreads; ++i) {
      CHECK(pthread_kill(threads[i], SIGUSR1) == 0);
      Await(&progressed);
      Say("the signal for thread %d went to thread %d", i, receiver);
      CHECK(kill(getpid(), SIGUSR2) == 0);
      Await(&progressed);
      Say("the signal for the process went to thread %d", receiver);
    }
  }
  for (int i = 0; i < kThreads; ++i) Post(&may_end);
  JoinAll(threads, kThreads);
  return 0;
}
