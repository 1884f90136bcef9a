// Usage: crowd processes|threads COUNT
//
// Has that many alive at once, or as many as it can get, and says which.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/threads.h"

static struct Pipe gate;

static void* AwaitGate(void* argument) {
  AwaitEnd(gate.reader);
  return argument;
}

// These two return 0 or an error.
static int AddThread(void) {
  pthread_t thread;
  return pthread_create(&thread, NULL, AwaitGate, NULL);
}

static int AddProcess(void) {
  const pid_t child = fork();
  if (child != 0) return child < 0 ? errno : 0;
  CHECK(close(gate.writer) == 0);
  AwaitGate(NULL);
  _exit(0);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  gate = MakePipe(0);
  int error = 0;
  for (long left = strtol(argv[2], NULL, 10); left > 0 && error == 0; --left)
    error = strcmp(argv[1], "threads") == 0 ? AddThread() : AddProcess();
  CHECK(error == 0 || error == EAGAIN);
  CHECK(close(gate.writer) == 0);
  for (int status = 0; wait(&status) > 0;) CHECK(status == 0);
  Say(error == 0 ? "all" : "EAGAIN");
  return 0;
}
