// A file gets each store through a shared mapping once.
#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"

enum { kSteps = 100 };

int main(void) {
  const int fd = CreateFile("counter", 0600, "");
  long* count = ResizeAndMap(fd, kPageSize);
  const long* alias = MapShared(fd, kPageSize);
  for (long step = 1; step <= kSteps; ++step) {
    ++*count;
    long stored = 0;
    CHECK(pread(fd, &stored, sizeof stored, 0) == sizeof stored);
    CHECK(stored == step && *alias == step);
    if (step % 10 == 0) CHECK(msync(count, kPageSize, MS_ASYNC) == 0);
  }
  CHECK(munmap(count, kPageSize) == 0 && munmap((void*)alias, kPageSize) == 0);
  Say("the file holds %ld", *(long*)MapShared(fd, kPageSize));
  return 0;
}
