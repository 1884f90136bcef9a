// The new build waits for its worker before a write, where the old one does so afterwards. The
// worker cannot finish before the old build has written.
#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/threads.h"

static sem_t finished;
static struct Pipe go;

THREAD(Work) {
  AwaitByte(go.reader);
  Post(&finished);
  return NULL;
}

int main(void) {
  CHECK(sem_init(&finished, 0, 0) == 0);
  go = MakePipe(0);
  for (int round = 0; round < 3; ++round) {
    const pthread_t worker = Start(Work, NULL);
    if (IsBuild("new")) Await(&finished);
    Say("round %d", round);
    SendByte(go.writer);
    if (!IsBuild("new")) Await(&finished);
    Join(worker);
  }
}
