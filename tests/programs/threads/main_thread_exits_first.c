// A process outlives its main thread, and can still map memory, make threads and fork.
#include "tests/programs/support/children.h"
#include "tests/programs/support/sites.h"
#include "tests/programs/support/threads.h"

static pthread_t main_thread;

static void SayChild(void) { Say("forked"); }
static void SayLast(void) { Say("the last thread ran the exit handlers"); }

THREAD(Echo) { return argument; }

THREAD(Outlive) {
  CHECK(Join(main_thread) == &main_thread);
  AwaitState(getpid(), 'Z');
  UseNewSites();
  CHECK(Join(Start(Echo, &main_thread)) == &main_thread);
  ExpectExit(Spawn(SayChild), 0);
  return NULL;
}

int main(void) {
  CHECK(atexit(SayLast) == 0);
  main_thread = pthread_self();
  Start(Outlive, NULL);
  pthread_exit(&main_thread);
}
