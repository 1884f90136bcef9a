// A shared mapping grows with its file, by mremap, and keeps both its stores and the file's data.
#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"

enum { kFinalSize = 1 << 20 };

int main(void) {
  const int fd = CreateFile("file", 0600, "");
  char* mapping = ResizeAndMap(fd, kPageSize);
  for (off_t size = kPageSize; size < kFinalSize; size *= 2) {
    CHECK(pwrite(fd, "w", 1, 2 * size - 1) == 1);
    mapping = mremap(mapping, size, 2 * size, MREMAP_MAYMOVE);
    CHECK(mapping != MAP_FAILED);
    mapping[size] = 's';
  }
  for (off_t size = kPageSize; size < kFinalSize; size *= 2) {
    char stored = 0;
    CHECK(pread(fd, &stored, 1, size) == 1);
    Say("%ld: %c %c %c", (long)size, stored, mapping[size], mapping[2 * size - 1]);
  }
  CHECK(mremap(mapping, kFinalSize, kPageSize, 0) == mapping);
  const char* part = mmap(NULL, kPageSize, PROT_READ, MAP_SHARED, fd, kFinalSize / 2);
  CHECK(part != MAP_FAILED && part[0] == 's');
  return 0;
}
