// Two threads add to a counter. With `race` they do so at once, and with `uninitialised` the
// program first branches on a new block of the heap.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int counter;

static void* Add(void* argument) {
  counter = 1;
  return argument;
}

int main(int argc, char** argv) {
  const char* bug = argc > 1 ? argv[1] : "";
  int* volatile block = malloc(sizeof *block);
  // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): that is the bug.
  if (strcmp(bug, "uninitialised") == 0 && *block == 7) puts("seven");
  free(block);
  pthread_t thread;
  pthread_create(&thread, NULL, Add, NULL);
  if (strcmp(bug, "race") == 0) counter = 1;
  pthread_join(thread, NULL);
  printf("%d\n", counter);
}
