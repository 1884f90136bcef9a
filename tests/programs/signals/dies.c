// Ends by a signal, in the way that its argument names.
#include <stdlib.h>

#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"

HANDLER(Return) { Say("the handler returns"); }

int main(int argc, char** argv) {
  CHECK(argc == 2);
  Say("about to die: %s", argv[1]);
  if (strcmp(argv[1], "fault") == 0) *(volatile char*)Opaque(0) = 1;
  if (strcmp(argv[1], "term") == 0) raise(SIGTERM);
  if (strcmp(argv[1], "kill") == 0) raise(SIGKILL);
  CHECK(strcmp(argv[1], "abort") == 0);
  Handle(SIGABRT, Return, 0);
  abort();
}
