// posix_spawn's child borrows this process's memory, whether its execve succeeds or not.
#include <spawn.h>

#include "tests/programs/support/children.h"

int main(void) {
  char* const arguments[] = {"echo", "spawned", NULL};
  for (int round = 0; round < 2; ++round) {
    pid_t child = 0;
    CHECK(posix_spawn(&child, "/nonexistent", NULL, NULL, arguments, environ) == ENOENT);
    CHECK(posix_spawn(&child, "/bin/echo", NULL, NULL, arguments, environ) == 0);
    ExpectExit(child, 0);
  }
  return 0;
}
