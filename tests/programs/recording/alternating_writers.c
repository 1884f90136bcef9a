// Two processes count in turns, the parent on stdout and the child on stderr.
#include "tests/programs/support/children.h"

enum { kLast = 400 };

static void CountFrom(int first, int output, int own_turn, int other_turn) {
  for (int number = first; number <= kLast; number += 2) {
    char token = 0;
    CHECK(read(own_turn, &token, 1) == 1);
    CHECK(dprintf(output, "%d\n", number) > 0);
    CHECK(write(other_turn, &token, 1) == 1);
  }
}

int main(void) {
  int to_parent[2];
  int to_child[2];
  CHECK(pipe(to_parent) == 0 && pipe(to_child) == 0);
  CHECK(write(to_parent[1], "", 1) == 1);
  const pid_t child = Fork();
  if (child == 0) {
    CountFrom(2, STDERR_FILENO, to_child[0], to_parent[1]);
    return 0;
  }
  CountFrom(1, STDOUT_FILENO, to_parent[0], to_child[1]);
  ExpectExit(child, 0);
  return 0;
}
