// Adds up lines such as "2 40" into four totals, and has a bug: it does not check the index.
//
// Index 4 is the pointer to strtol. Adding the distance from there to execve makes the next line's
// second word a program to run. docs/flow.md shows how a flow policy stops that.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  long totals[4];
  long (*parse)(const char* text, char** end, int base);
} sums = {.parse = strtol};

int main(void) {
  for (char line[256]; fgets(line, sizeof line, stdin) != NULL;) {
    line[strcspn(line, "\n")] = '\0';
    char* word = NULL;
    long* total = sums.totals + strtol(line, &word, 10);
    *total += sums.parse(word + strspn(word, " "), NULL, 0);
  }
  printf("%ld %ld %ld %ld\n", sums.totals[0], sums.totals[1], sums.totals[2], sums.totals[3]);
  return 0;
}
