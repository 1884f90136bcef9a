// Handlers, masks and timers, with every result checked.
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "tests/programs/support/check.h"

// C++ programs include this C header too.
// NOLINTBEGIN(modernize-*)

typedef void Handler(int signal, siginfo_t* info, void* context);

// Defines a Handler that need not use all of its parameters.
#define HANDLER(name)                                                                           \
  static void name(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t* info, \
                   __attribute__((unused)) void* context)

static inline void Handle(int signal, Handler* handler, int flags) {
  struct sigaction action;
  memset(&action, 0, sizeof action);
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  CHECK(sigaction(signal, &action, NULL) == 0);
}

static inline sigset_t Only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

static inline void ChangeMask(int how, int signal) {
  const sigset_t set = Only(signal);
  CHECK(sigprocmask(how, &set, NULL) == 0);
}

static inline int IsBlocked(int signal) {
  sigset_t set;
  CHECK(sigprocmask(SIG_BLOCK, NULL, &set) == 0);
  return sigismember(&set, signal);
}

static inline int IsPending(int signal) {
  sigset_t set;
  CHECK(sigpending(&set) == 0);
  return sigismember(&set, signal);
}

// A repeating timer is sure to interrupt a blocking call, however late that call starts.
static inline void StartTicking(int timer) {
  const struct itimerval often = {{0, 5000}, {0, 5000}};
  CHECK(setitimer(timer, &often, NULL) == 0);
}

static inline void StopTicking(int timer) {
  const struct itimerval never = {{0, 0}, {0, 0}};
  CHECK(setitimer(timer, &never, NULL) == 0);
}

// NOLINTEND(modernize-*)
