// Usage: bulky_lines COUNT
//
// Prints the numbers from 1 to COUNT. Before each it gets a page of random bytes, which no
// recording can compress. Then it waits for the end of its input, and exits with status 7.
#include <stdlib.h>
#include <sys/random.h>

#include "tests/programs/support/io.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  const int count = atoi(argv[1]);
  for (int line = 1; line <= count; ++line) {
    char noise[kPageSize];
    CHECK(getrandom(noise, sizeof noise, 0) == sizeof noise);
    Say("%d", line);
  }
  AwaitEnd(STDIN_FILENO);
  return 7;
}
