// Two threads hand a number back and forth without a call or a lock. Taking turns, that would need
// a pre-emption for each stroke, and outlast any time limit.
#include <stdatomic.h>

#include "tests/programs/support/threads.h"

enum { kStrokes = 100000 };

static atomic_int ball;

static cpu_set_t cores;

// On one core the two would take turns natively too.
static void MoveToOwnCore(int side) {
  int core = -1;
  for (int seen = 0; seen <= side; seen += CPU_ISSET(core, &cores) != 0) ++core;
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(core, &own);
  CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
}

static void Play(int side) {
  MoveToOwnCore(side);
  for (int stroke = side; stroke < kStrokes; stroke += 2) {
    while (ball != stroke) continue;
    ball = stroke + 1;
  }
}

THREAD(Opponent) {
  Play(1);
  return NULL;
}

int main(void) {
  CHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  if (CPU_COUNT(&cores) < 2) {
    Say("this needs two cores");
    return kSkipStatus;
  }
  const pthread_t opponent = Start(Opponent, NULL);
  Play(0);
  Join(opponent);
  Say("%d strokes", ball);
  return 0;
}
