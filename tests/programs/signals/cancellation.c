// A thread that cancels itself unwinds at its next blocking call.
#include <pthread.h>

#include "tests/programs/support/io.h"

static void CleanUp(void* message) { Say("%s", (const char*)message); }

int main(void) {
  const struct Pipe silent = MakePipe(0);
  pthread_cleanup_push(CleanUp, "cleaned up");
  CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0);
  CHECK(pthread_cancel(pthread_self()) == 0);
  Say("cancellation is pending");
  CHECK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL) == 0);
  AwaitByte(silent.reader);
  pthread_cleanup_pop(0);
  return 1;
}
