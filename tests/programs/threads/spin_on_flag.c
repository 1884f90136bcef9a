// Two threads take turns, and each waits for the other in a loop without calls.
#include <stdatomic.h>

#include "tests/programs/support/threads.h"

static atomic_int step;

THREAD(Alternate) {
  for (int own = (int)(intptr_t)argument; own < 2 * kRounds; own += 2) {
    while (step != own) continue;
    Say("step %d", own);
    ++step;
  }
  return NULL;
}

int main(void) {
  RunThreads(2, Alternate);
  return 0;
}
