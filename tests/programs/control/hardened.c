// Usage: hardened strict|too-strict COMMAND...
//
// Runs a command under a filter that kills for the calls which Debian's unit for Redis forbids, as
// far as mvx could make them. `too-strict` adds one that it needs.
#include <string.h>

#include "tests/programs/support/filters.h"

#define KILL(call) ON(call, SECCOMP_RET_KILL_PROCESS)

int main(int argc, char** argv) {
  CHECK(argc > 2);
  if (strcmp(argv[1], "too-strict") == 0) FORBID(memfd_create, SECCOMP_RET_KILL_PROCESS, 0);
  INSTALL(0, LOAD(nr), KILL(capset), KILL(ioprio_set), KILL(mincore), KILL(sched_setaffinity),
          KILL(sched_setattr), KILL(sched_setscheduler), KILL(setpriority), KILL(seccomp),
          KILL(setrlimit), KILL(io_uring_setup), RETURN(SECCOMP_RET_ALLOW));
  CHECK(execvp(argv[2], argv + 2) == 0);
}
