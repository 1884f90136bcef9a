// For programs that set up some state in each of kRounds rounds, let the test change the leader,
// and say what became of that state.
#pragma once

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

// State depends on this, so that what a variant kept from its last time as leader is out of date.
__attribute__((unused)) static int round_number;

// Says that it is ready, and waits for a line.
static inline void AwaitPromotion(void) {
  Say("ready");
  for (char byte = 0; byte != '\n';) CHECK(read(STDIN_FILENO, &byte, 1) == 1);
}

static inline const char* YesOrNo(bool fact) { return fact ? "yes" : "no"; }

static inline void ClosePipe(struct Pipe pipe) {
  CHECK(close(pipe.reader) == 0 && close(pipe.writer) == 0);
}

static inline void WriteText(const char* path, const char* text) {
  const int fd = open(path, O_WRONLY);
  CHECK(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text) && close(fd) == 0);
}

// The number that follows the first `label` in `text`.
static inline long NumberAfter(const char* text, const char* label) {
  const char* found = strstr(text, label);
  CHECK(found != NULL);
  return strtol(found + strlen(label), NULL, 10);
}

// Takes a blocked signal. If none comes, si_signo is 0. The limit only decides how soon that shows.
static inline siginfo_t TakeSignal(int signal) {
  const sigset_t set = Only(signal);
  const struct timespec limit = {2, 0};
  siginfo_t info;
  if (DESPITE_SIGNALS(sigtimedwait(&set, &info, &limit)) != signal) memset(&info, 0, sizeof info);
  return info;
}

struct Kind {
  const char* name;
  void (*play_round)(void);
};

// The whole of main, for a program whose argument names one of `kinds`.
#define PLAY_ROUNDS(kinds, argc, argv)                                                    \
  ({                                                                                      \
    CHECK((argc) == 2);                                                                   \
    for (; round_number < kRounds; ++round_number) NAMED(kinds, (argv)[1])->play_round(); \
    0;                                                                                    \
  })
