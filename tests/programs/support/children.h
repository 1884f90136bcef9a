// Starting children and checking how they end.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/support/check.h"

static inline pid_t Fork(void) {
  const pid_t child = fork();
  CHECK(child >= 0);
  return child;
}

// Runs `body` in a child, which then exits with status 0.
static inline pid_t Spawn(void (*body)(void)) {
  const pid_t child = Fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  return child;
}

static inline int WaitFor(pid_t child, int options) {
  int status = 0;
  CHECK(DESPITE_SIGNALS(waitpid(child, &status, options)) == child);
  return status;
}

static inline void ExpectExit(pid_t child, int code) {
  const int status = WaitFor(child, 0);
  CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}

static inline void ExpectDeath(pid_t child, int signal) {
  const int status = WaitFor(child, 0);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == signal);
}
