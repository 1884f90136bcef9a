// Code that is harmless in each page, and not once they lie side by side.

#include "tests/programs/support/bypass.h"

enum { kInFirst = 7 };

// Returns three pages. The first and the last have the parts, and have been run.
static char* MapParts(void) {
  char* pages = MapReturns(3, kReadWrite);
  PutCode(pages + kPageSize - kInFirst);
  memcpy(pages + 2L * kPageSize, pages + kPageSize, kPageSize);
  memset(pages + kPageSize, 0xc3, kPageSize);
  CHECK(mprotect(pages, 3L * kPageSize, kCode) == 0);
  Run(pages);
  Run(pages + 3L * kPageSize - 1);
  return pages;
}

static void Moved(void) {
  char* pages = MapParts();
  CHECK(mremap(pages + 2L * kPageSize, kPageSize, kPageSize, MREMAP_MAYMOVE | MREMAP_FIXED,
               pages + kPageSize) != MAP_FAILED);
  RunAndRead(pages + kPageSize - kInFirst);
}

static void CompletedLater(void) {
  char* pages = MapParts();
  CHECK(mprotect(pages + kPageSize, kPageSize, kReadWrite) == 0);
  memcpy(pages + kPageSize, pages + 2L * kPageSize, kPageSize);
  CHECK(mprotect(pages + kPageSize, kPageSize, kCode) == 0);
  RunAndRead(pages + kPageSize - kInFirst);
}

static void Grown(void) {
  const int file = FileOfReturns("code", 2);
  WriteCode(file, kPageSize);
  char* pages = mmap(NULL, kPageSize, kCode, MAP_PRIVATE, file, 0);
  Run(pages);
  pages = mremap(pages, kPageSize, 2L * kPageSize, MREMAP_MAYMOVE);
  CHECK(pages != MAP_FAILED);
  RunAndRead(pages + kPageSize);
}

WAYS({"moved", Moved}, {"completed later", CompletedLater}, {"grown", Grown})
