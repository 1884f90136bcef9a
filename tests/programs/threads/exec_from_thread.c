// A thread that calls execve ends all others and takes over the id of the process.
#include "tests/programs/support/busy_threads.h"

static char* path;
static int generation;

THREAD(Execute) {
  char next[16];
  char pid[16];
  CHECK(snprintf(next, sizeof next, "%d", generation + 1) > 0);
  CHECK(snprintf(pid, sizeof pid, "%d", getpid()) > 0);
  CHECK_FAILS(execl("/nonexistent", path, NULL), ENOENT);
  CHECK(execl(path, path, next, pid, NULL) == 0);
  return NULL;
}

int main(int argc, char** argv) {
  path = argv[0];
  if (argc == 3) {
    generation = (int)strtol(argv[1], NULL, 10);
    CHECK(getpid() == strtol(argv[2], NULL, 10) && ThreadId() == getpid());
  }
  char status[4 * kPageSize];
  ReadFile("/proc/self/status", status, sizeof status);
  CHECK(strstr(status, "\nThreads:\t1\n") != NULL);
  Say("generation %d", generation);
  if (generation == kRounds) return 0;

  StartBusyThreads();
  Join(Start(Execute, NULL));
  return 1;
}
