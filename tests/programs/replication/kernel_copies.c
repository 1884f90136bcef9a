// Data that the kernel moves between descriptors moves once, and offsets come back updated.
#include <sys/sendfile.h>

#include "tests/programs/support/io.h"

int main(void) {
  const int source = CreateFile("source", 0600, "one two three four five six seven eight nine\n");
  const int target = CreateFile("target", 0600, "");
  const struct Pipe first = MakePipe(0);
  const struct Pipe second = MakePipe(0);
  off_t offset = 0;
  for (int round = 0; round < kRounds; ++round) {
    CHECK(sendfile(target, source, &offset, 4) == 4);
    CHECK(splice(source, &offset, first.writer, NULL, 4, 0) == 4);
    CHECK(tee(first.reader, second.writer, 4, 0) == 4);
    CHECK(splice(first.reader, NULL, target, NULL, 4, 0) == 4);
    CHECK(copy_file_range(source, &offset, target, NULL, 4, 0) == 4);
    Say("offset %ld", (long)offset);
  }
  char text[64] = "";
  CHECK(read(second.reader, text, sizeof text - 1) == 4 * kRounds);
  Say("tee: %s", text);
  ReadFile("target", text, sizeof text);
  Say("target: %s", text);
  return 0;
}
