// Has as many mappings as a database or a WebAssembly runtime, and reserves as much.
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

enum { kCount = 20000 };

static void FillAndThin(int flags, int file) {
  static char* starts[kCount];
  for (int i = 0; i < kCount; ++i) {
    starts[i] = mmap(NULL, kPageSize, i % 2 == 0 ? PROT_READ : PROT_NONE, flags, file, 0);
    CHECK(starts[i] != MAP_FAILED);
  }
  for (int i = 0; i < kCount; i += 2) CHECK(starts[i][0] == 0 && munmap(starts[i], kPageSize) == 0);
  for (int i = 0; i < kCount; i += 2) starts[i] = MapAnonymous(2UL * kPageSize, PROT_READ);
  for (int i = 0; i < kCount; ++i) CHECK(munmap(starts[i], kPageSize * (2UL - i % 2)) == 0);
}

int main(void) {
  FillAndThin(MAP_PRIVATE | MAP_ANONYMOUS, -1);
  const int file = memfd_create("page", 0);
  CHECK(ftruncate(file, kPageSize) == 0);
  FillAndThin(MAP_SHARED, file);

  for (size_t tebibytes = 4; tebibytes <= 32; tebibytes *= 2) {
    const size_t size = tebibytes << 40;
    char* start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    CHECK(mprotect(start + size - kPageSize, kPageSize, PROT_READ | PROT_WRITE) == 0);
    start[size - 1] = 1;
    CHECK(munmap(start, size) == 0);
    Say("reserved %zu TiB", tebibytes);
  }
  return 0;
}
