// Reveals a heap pointer to another process, through a pipe, and that one to the world. With an
// argument, the sender keeps the reading end open too, though it never reads from it.
#include <stdlib.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

int main(int argc, __attribute__((unused)) char** argv) {
  const struct Pipe channel = MakePipe(0);
  const pid_t child = Fork();
  void* pointer = NULL;
  if (child == 0) {
    CHECK(read(channel.reader, &pointer, sizeof pointer) == sizeof pointer);
    CHECK(write(STDOUT_FILENO, &pointer, sizeof pointer) == sizeof pointer);
    return 0;
  }
  if (argc == 1) CHECK(close(channel.reader) == 0);
  pointer = malloc(1);
  CHECK(write(channel.writer, &pointer, sizeof pointer) == sizeof pointer);
  free(pointer);
  ExpectExit(child, 0);
  Say("finished");
  return 0;
}
