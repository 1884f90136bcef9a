// Counts the lines of its input with plain calls. line_count_stdio.c is another program that does.
#include "tests/programs/support/check.h"

int main(void) {
  int lines = 0;
  char buffer[100];
  for (ssize_t count; (count = read(STDIN_FILENO, buffer, sizeof buffer)) != 0;) {
    CHECK(count > 0);
    for (ssize_t i = 0; i < count; ++i) lines += buffer[i] == '\n';
  }
  Say("lines:");
  Say("%d", lines);
  return 0;
}
