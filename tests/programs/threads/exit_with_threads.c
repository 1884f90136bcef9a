// A process ends while other threads run and block. The argument says how.
#include <signal.h>

#include "tests/programs/support/busy_threads.h"
#include "tests/programs/support/memory.h"

THREAD(End) {
  const char* way = argument;
  Say("ending by %s", way);
  if (strcmp(way, "fault") == 0) *(volatile char*)Opaque(0) = 1;
  if (strcmp(way, "abort") == 0) abort();
  if (strcmp(way, "term") == 0) CHECK(kill(getpid(), SIGTERM) == 0);
  if (strcmp(way, "kill") == 0) CHECK(kill(getpid(), SIGKILL) == 0);
  if (strcmp(way, "exit") == 0) exit(7);
  for (;;) pause();
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  StartBusyThreads();
  if (strcmp(argv[1], "return") != 0) Join(Start(End, argv[1]));
  Say("returning");
  return 7;
}
