// Processes draw tickets from memory that they share, in an order that only the recording can
// repeat.
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "check.h"

enum { kChildren = 3, kSteps = 50 };

struct Shared {
  atomic_int length;
  char order[kChildren * kSteps + 1];
};

int main(void) {
  struct Shared* shared =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(shared != MAP_FAILED);
  for (int child = 0; child < kChildren; ++child) {
    const pid_t pid = fork();
    CHECK(pid >= 0);
    if (pid != 0) continue;
    for (int step = 0; step < kSteps; ++step) {
      shared->order[shared->length++] = (char)('a' + child);
      sched_yield();
    }
    _exit(0);
  }
  for (int child = 0, status = 0; child < kChildren; ++child)
    CHECK(wait(&status) > 0 && status == 0);
  dprintf(STDOUT_FILENO, "%d steps: %s\n", shared->length, shared->order);
}
