// Makes calls at a steady pace until it gets a byte, and then waits for the end of its input.
#include <poll.h>

#include "tests/programs/support/io.h"

int main(void) {
  Say("calling");
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 1) == 0;) {
    for (int i = 0; i < 100; ++i) CHECK(getppid() >= 0);
  }
  AwaitByte(STDIN_FILENO);
  AwaitEnd(STDIN_FILENO);
  return 0;
}
