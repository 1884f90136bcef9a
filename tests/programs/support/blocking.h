// For programs that block in many calls at once, each in a child of its own.
//
//   list               Says the name of each scenario.
//   timeout [NAME...]  Lets the calls time out, then makes the file `timed-out` and reads a line.
//   wake [NAME...]     Reads a line, and then gives each call what it is waiting for.
//
// It says `ready` once every child is about to make its call. Each child then says a line that
// starts with its scenario's name, in no fixed order.
#pragma once

#include <time.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/promotion.h"

enum {
  kShortMilliseconds = 1500,
  // tests/blocked_calls_test.cc promotes for this long, so no restarted timeout is in time.
  kLateMilliseconds = 9000,
  kLongMilliseconds = 600 * 1000,
  kMostScenarios = 100,
};

// What a scenario's three functions share. The child gets `fd`, and the parent keeps `peer`.
struct Scene {
  const char* name;
  int fd;
  int peer;
  // For the scenario's own use.
  long value;
  pid_t child;
};

enum Ending { kWoken = 1, kTimesOut = 2, kEither = kWoken | kTimesOut };

struct Scenario {
  // A row of the table of system calls, and after a slash whatever tells scenarios apart.
  const char* name;
  enum Ending endings;
  // This runs in the parent, before the child starts.
  void (*prepare)(struct Scene* scene);
  // This runs in the child. It returns as a system call does, and the same in every run.
  long (*call)(struct Scene* scene);
  // This runs in the parent. After a timeout it runs too, to clear up.
  void (*wake)(struct Scene* scene);
};

// These define functions of a Scenario that need not use their scene.
#define STEP(name) static void name(__attribute__((unused)) struct Scene* scene)
#define CALL(name) static long name(__attribute__((unused)) struct Scene* scene)

static int timeout_milliseconds;

static inline bool IsTimingOut(void) { return timeout_milliseconds == kShortMilliseconds; }

static inline struct timespec Timeout(void) {
  return (struct timespec){timeout_milliseconds / 1000, timeout_milliseconds % 1000 * 1000000L};
}

static inline struct timeval TimeoutAsTimeval(void) {
  return (struct timeval){Timeout().tv_sec, Timeout().tv_nsec / 1000};
}

static inline struct timespec Deadline(clockid_t clock) {
  struct timespec time;
  CHECK(clock_gettime(clock, &time) == 0);
  const long nanoseconds = time.tv_nsec + Timeout().tv_nsec;
  time.tv_sec += Timeout().tv_sec + nanoseconds / 1000000000;
  time.tv_nsec = nanoseconds % 1000000000;
  return time;
}

static inline long Milliseconds(void) {
  struct timespec time;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static inline const char* Punctuality(long elapsed) {
  if (!IsTimingOut()) return "woken";
  // Some timeouts count in the kernel's ticks, which may be 10 ms long and may lag.
  if (elapsed < kShortMilliseconds - 30) return "early";
  return elapsed < kLateMilliseconds ? "in time" : "late";
}

static inline void Block(const struct Scenario* scenario, struct Scene* scene, int started) {
  SendByte(started);
  const long start = Milliseconds();
  const long result = scenario->call(scene);
  const char* error = result == -1 ? strerrorname_np(errno) : "no error";
  Say("%s: %ld, %s, %s", scenario->name, result, error, Punctuality(Milliseconds() - start));
}

static inline bool IsAmong(const char* name, char** names) {
  for (; *names != NULL; ++names) {
    if (strcmp(*names, name) == 0) return true;
  }
  return false;
}

HANDLER(JustInterrupt) {}

static inline int PlayScenarios(const struct Scenario* scenarios, size_t count, char** arguments) {
  CHECK(arguments[1] != NULL && count <= kMostScenarios);
  if (strcmp(arguments[1], "list") == 0) {
    for (size_t i = 0; i < count; ++i) Say("%s", scenarios[i].name);
    return 0;
  }
  const enum Ending ending = strcmp(arguments[1], "timeout") == 0 ? kTimesOut : kWoken;
  timeout_milliseconds = ending == kTimesOut ? kShortMilliseconds : kLongMilliseconds;
  Handle(SIGUSR1, JustInterrupt, 0);
  ChangeMask(SIG_BLOCK, SIGUSR2);
  ChangeMask(SIG_BLOCK, SIGPIPE);

  static struct Scene scenes[kMostScenarios];
  const struct Pipe started = MakePipe(0);
  for (size_t i = 0; i < count; ++i) {
    if ((scenarios[i].endings & ending) == 0) continue;
    if (arguments[2] != NULL && !IsAmong(scenarios[i].name, arguments + 2)) continue;
    scenes[i] = (struct Scene){.name = scenarios[i].name, .fd = -1, .peer = -1};
    scenarios[i].prepare(&scenes[i]);
    scenes[i].child = Fork();
    if (scenes[i].child == 0) {
      // It needs no peer, and a promotion would have to carry each of them over.
      for (size_t j = 0; j <= i; ++j) {
        if (scenes[j].name != NULL && scenes[j].peer >= 0) CHECK(close(scenes[j].peer) == 0);
      }
      Block(&scenarios[i], &scenes[i], started.writer);
      _exit(0);
    }
    if (scenes[i].fd >= 0) CHECK(close(scenes[i].fd) == 0);
    AwaitByte(started.reader);
  }

  if (ending == kTimesOut) {
    Say("ready");
    // The children stay as zombies, so that their pids remain safe to signal.
    for (size_t i = 0; i < count; ++i) {
      siginfo_t info;
      if (scenes[i].name != NULL)
        CHECK(waitid(P_PID, scenes[i].child, &info, WEXITED | WNOWAIT) == 0);
    }
    CHECK(close(CreateFile("timed-out", 0644, "")) == 0);
    AwaitByte(STDIN_FILENO);
  } else {
    AwaitPromotion();
  }
  for (size_t i = 0; i < count; ++i) {
    if (scenes[i].name == NULL) continue;
    scenarios[i].wake(&scenes[i]);
    const int status = WaitFor(scenes[i].child, 0);
    if (status != 0) Say("%s: ended with the status %d", scenes[i].name, status);
  }
  return 0;
}
