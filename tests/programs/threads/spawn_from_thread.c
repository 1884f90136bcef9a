// Several threads use vfork and posix_spawn at once.
#include <spawn.h>

#include "tests/programs/support/busy_threads.h"
#include "tests/programs/support/children.h"

enum { kThreads = 3, kChildStatus = 5 };

static char* command[] = {NULL, "child", NULL};

static pid_t VforkAndExecute(void) {
  // NOLINTNEXTLINE(bugprone-unsafe-functions): vfork is what is being tested.
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) {
    execv(command[0], command);
    _exit(1);
  }
  CHECK(child > 0);
  return child;
}

THREAD(SpawnRepeatedly) {
  for (int round = 0; round < kRounds; ++round) {
    ExpectExit(VforkAndExecute(), kChildStatus);
    pid_t child = 0;
    CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    ExpectExit(child, kChildStatus);
    CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, command, environ) == ENOENT);
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc > 1) return kChildStatus;
  command[0] = argv[0];
  StartBusyThreads();
  RunThreads(kThreads, SpawnRepeatedly);
  Say("every child ran");
  return 0;
}
