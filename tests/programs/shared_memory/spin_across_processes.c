// Two processes take turns, and each waits for the other in a loop without calls.
#include <stdatomic.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/sharing.h"

int main(void) {
  atomic_int* step = MapShared(-1, sizeof *step);
  const pid_t child = Fork();
  for (int own = child == 0; own < 2 * kRounds; own += 2) {
    while (*step != own) continue;
    Say("step %d", own);
    ++*step;
  }
  if (child != 0) ExpectExit(child, 0);
  return 0;
}
