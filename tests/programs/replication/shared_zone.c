// Two workers count in anonymous shared memory. Only a pipe tells each when its turn has come, so
// followers must keep to the order of the leader's processes.
#include <sys/mman.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kTurns = 200 };

static volatile int* count;

static pid_t StartWorker(int first, int my_turn, int other_turn) {
  const pid_t worker = Fork();
  if (worker != 0) return worker;
  for (int expected = first; expected < kTurns; expected += 2) {
    AwaitByte(my_turn);
    CHECK((*count)++ == expected);
    SendByte(other_turn);
  }
  _exit(0);
}

int main(void) {
  count = mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(count != MAP_FAILED);
  const struct Pipe even = MakePipe(0);
  const struct Pipe odd = MakePipe(0);
  const pid_t first = StartWorker(0, even.reader, odd.writer);
  const pid_t second = StartWorker(1, odd.reader, even.writer);
  SendByte(even.writer);
  ExpectExit(first, 0);
  ExpectExit(second, 0);
  Say("counted to %d", *count);
  return 0;
}
