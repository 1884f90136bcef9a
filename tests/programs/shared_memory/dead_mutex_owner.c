// A process gives up a robust mutex by exit, by execve or by being killed, as the argument says.
// The next owner is told, whether it was waiting or comes later.
#include <signal.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

static void Abandon(const char* way) {
  if (strcmp(way, "exec") == 0) CHECK(execlp("true", "true", NULL) == 0);
  if (strcmp(way, "kill") == 0) CHECK(raise(SIGKILL) == 0);
  _exit(0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  pthread_mutex_t* mutex = MapShared(-1, sizeof *mutex);
  InitSharedMutex(mutex, PTHREAD_MUTEX_ROBUST);
  const struct Pipe locked = MakePipe(0);
  for (int round = 0; round < 2 * kRounds; ++round) {
    const pid_t child = Fork();
    if (child == 0) {
      Lock(mutex);
      SendByte(locked.writer);
      AwaitState(getppid(), 'S');
      Abandon(argv[1]);
    }
    AwaitByte(locked.reader);
    const int comes_later = round % 2;
    if (comes_later) Say("status %d", WaitFor(child, 0));
    CHECK(pthread_mutex_lock(mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(mutex) == 0);
    Unlock(mutex);
    if (!comes_later) Say("status %d", WaitFor(child, 0));
  }
  return 0;
}
