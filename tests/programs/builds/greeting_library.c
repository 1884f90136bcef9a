// Version 2 greets as version 1 does, by other calls. Version 3 has another greeting.
#include <sys/uio.h>
#include <time.h>

#include "tests/programs/support/check.h"

void Greet(void) {
  if (VERSION == 2) {
    const struct iovec parts[] = {{"hel", 3}, {"lo\n", 3}};
    CHECK(time(NULL) > 0 && writev(STDOUT_FILENO, parts, 2) == 6);
  } else {
    Say(VERSION == 1 ? "hello" : "howdy");
  }
}
