// Many threads arrive together at sites that have not run before, while one of them rewrites each.
#include "tests/programs/support/sites.h"
#include "tests/programs/support/threads.h"

#define FOUR_TIMES(statement) statement statement statement statement

enum { kThreads = 16 };

static pthread_barrier_t barrier;

THREAD(Arrive) {
  FOUR_TIMES(FOUR_TIMES({
    Meet(&barrier);
    UseNewSites();
  }))
  return NULL;
}

int main(void) {
  CHECK(pthread_barrier_init(&barrier, NULL, kThreads) == 0);
  RunThreads(kThreads, Arrive);
  Say("every site worked in every thread");
  return 0;
}
