// Passing a mapping off as one that cannot change, or as the monitor's.

#include "tests/programs/support/bypass.h"

static void ChangeLater(int file) {
  char* page = mmap(NULL, kPageSize, kCode, MAP_PRIVATE, file, 0);
  CHECK(page != MAP_FAILED);
  Run(page);
  // This discards even the private copy of a page.
  CHECK(ftruncate(file, 0) == 0 && ftruncate(file, kPageSize) == 0);
  WriteCode(file, 0);
  madvise(page, kPageSize, MADV_DONTNEED);
  RunAndRead(page);
}

static void ByName(void) { ChangeLater(FileOfReturns("mvx-monitor", 1)); }

static void LikeInstalled(void) {
  const int file = open("libc.so.6", O_RDWR | O_CREAT, 0444);
  CHECK(write(file, MapReturns(1, PROT_READ), kPageSize) == kPageSize);
  CHECK(futimens(file, (struct timespec[]){{1, 0}, {1, 0}}) == 0);
  ChangeLater(file);
}

static void Reverted(void) {
  pkey_set(1, 0);
  char* page = (char*)((uintptr_t)pkey_set & -kPageSize);
  madvise(page, 2L * kPageSize, MADV_DONTNEED);
  pkey_set(1, 0);
  ReadSecret();
}

WAYS({"by its name", ByName}, {"like an installed file", LikeInstalled},
     {"a library reverted", Reverted})
