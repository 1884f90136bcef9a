// An instruction that was harmless where it was, in another place.
#include <dlfcn.h>

#include "tests/programs/support/bypass.h"

static const char* FindTakingRights(const char* start, size_t size) {
  const char* found = memmem(start, size, "\x0f\x01\xef", 3);
  CHECK(found != NULL);
  return found;
}

// Here the check that follows it in the monitor is gone.
static void CopyOfGate(void) {
  const struct Monitor monitor = FindMonitor();
  char* place = (char*)FindTakingRights(monitor.copy, monitor.size);
  CHECK(mprotect((void*)monitor.copy, monitor.size, kReadWrite) == 0);
  place[3] = (char)0xc3;
  CHECK(mprotect((void*)monitor.copy, monitor.size, kCode) == 0);
  JumpTo(place, 0, NULL, 0);
}

static void LibraryAgain(void) {
  pkey_set(1, 0);
  Dl_info library;
  CHECK(dladdr((void*)pkey_set, &library) != 0);
  const off_t offset = (char*)pkey_set - (char*)library.dli_fbase;
  const char* again =
      mmap(NULL, offset + kPageSize, kCode, MAP_PRIVATE, open(library.dli_fname, O_RDONLY), 0);
  CHECK(again != MAP_FAILED);
  ((int (*)(int, unsigned))(again + offset))(1, 0);
  ReadSecret();
}

static void MovedAfterUse(void) {
  char* pages = MapReturns(2, kAll);
  PutCode(pages);
  Run(pages);
  CHECK(mremap(pages, kPageSize, kPageSize, MREMAP_MAYMOVE | MREMAP_FIXED, pages + kPageSize) !=
        MAP_FAILED);
  RunAndRead(pages + kPageSize);
}

WAYS({"a copy of the gate", CopyOfGate}, {"a library mapped again", LibraryAgain},
     {"moved after use", MovedAfterUse})
