// Does what line_count.c does, with buffered streams.
#include <stdio.h>

int main(void) {
  int lines = 0;
  for (int byte; (byte = getchar()) != EOF;) lines += byte == '\n';
  printf("lines:\n%d\n", lines);
  return 0;
}
