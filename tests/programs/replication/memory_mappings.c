// mmap and its relatives behave as usual, though mvx chooses the addresses.
#include <stdint.h>
#include <stdlib.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

enum { kWritable = PROT_READ | PROT_WRITE, kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS };

static void Resize(void) {
  char* memory = MapUpToGuard(kPageSize) - kPageSize;
  memory[0] = 'x';
  CHECK_FAILS(mremap(memory, kPageSize, 2 * kPageSize, 0), ENOMEM);
  char* moved = mremap(memory, kPageSize, 1 << 20, MREMAP_MAYMOVE);
  CHECK(moved != MAP_FAILED && moved != memory && moved[0] == 'x' && moved[(1 << 20) - 1] == 0);
  CHECK_FAILS(mprotect(memory, kPageSize, PROT_READ), ENOMEM);
  CHECK(mremap(moved, 1 << 20, kPageSize, 0) == moved);
  CHECK(madvise(moved, kPageSize, MADV_DONTNEED) == 0 && moved[0] == 0);
  Say("mremap and madvise");
}

static void Place(void) {
  char* memory = MapAnonymous(3 * kPageSize, kWritable);
  char* middle = memory + kPageSize;
  memset(memory, 'x', 3 * kPageSize);
  CHECK_FAILS(mmap(middle, kPageSize, kWritable, kAnonymous | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
  char* elsewhere = mmap(middle, kPageSize, kWritable, kAnonymous, -1, 0);
  CHECK(elsewhere != MAP_FAILED && elsewhere != middle);
  CHECK(mmap(middle, kPageSize, kWritable, kAnonymous | MAP_FIXED, -1, 0) == middle);
  CHECK(middle[-1] == 'x' && middle[0] == 0 && middle[kPageSize] == 'x');

  // Go asks for its heap here.
  char* hint = (char*)0xc000000000;
  CHECK(mmap(hint, kPageSize, kWritable, kAnonymous, -1, 0) == hint);
  CHECK(munmap(hint, kPageSize) == 0);
  CHECK((uintptr_t)mmap(NULL, kPageSize, kWritable, kAnonymous | MAP_32BIT, -1, 0) < 1UL << 31);
  Say("hints and fixed addresses");
}

static void Errors(void) {
  CHECK_FAILS(mmap(NULL, 0, kWritable, kAnonymous, -1, 0), EINVAL);
  CHECK_FAILS(mmap(NULL, 1UL << 60, kWritable, kAnonymous, -1, 0), ENOMEM);
  CHECK_FAILS(mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE, 99, 0), EBADF);
  CHECK_FAILS(munmap(MapAnonymous(kPageSize, PROT_NONE) + 1, 1), EINVAL);
  Say("errors");
}

// Together these exceed the address space, so freed addresses must be used again.
static void Reserve(void) {
  const size_t size = 1UL << 36;
  for (int i = 0; i < 2500; ++i) CHECK(munmap(MapAnonymous(size, PROT_NONE), size) == 0);
  Say("large reservations");
}

static void Break(void) {
  char* start = sbrk(0);
  CHECK(sbrk(1 << 20) == start && start[(1 << 20) - 1] == 0);
  memset(start, 'x', 1 << 20);
  CHECK(brk(start) == 0 && sbrk(0) == start);
  CHECK(sbrk(1 << 20) == start && start[(1 << 20) - 1] == 0);
  Say("brk");
}

static void MapFile(void) {
  const int fd = CreateFile("file", 0600, "first");
  CHECK(pwrite(fd, "second", 6, kPageSize) == 6);
  char* copy = mmap(NULL, kPageSize, kWritable, MAP_PRIVATE, fd, kPageSize);
  const char* shared = mmap(NULL, 2 * kPageSize, PROT_READ, MAP_SHARED, fd, 0);
  CHECK(copy != MAP_FAILED && shared != MAP_FAILED);
  copy[0] = 'S';
  Say("files: %s, %s, %s", copy, shared, shared + kPageSize);
}

int main(void) {
  Resize();
  Place();
  Errors();
  Reserve();
  Break();
  MapFile();
  return 0;
}
