// A thread counts the rounds of its wait in memory, as code with a JIT's profile does, and its
// registers do not show that. A later call depends on the count.
#include <stdatomic.h>
#include <unistd.h>

#include "tests/programs/support/threads.h"

static atomic_int step;
static long tally;

THREAD(Alternate) {
  for (int own = (int)(intptr_t)argument; own < 4; own += 2) {
    while (step != own) __asm__ volatile("incq %0; cmp %%eax, %%eax; pause" : "+m"(tally));
    Say("step %d: %d", own, (int)lseek(-1, tally, SEEK_SET));
    usleep(1000);
    ++step;
  }
  return NULL;
}

int main(void) {
  RunThreads(2, Alternate);
  return 0;
}
