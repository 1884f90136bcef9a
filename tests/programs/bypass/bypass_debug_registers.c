// What would get past a guard that relied on the four debug registers of a thread.
#include "tests/programs/support/bypass.h"
#include "tests/programs/support/threads.h"

enum { kPlaces = 8, kApart = 256 };

static char* MapPlaces(void) {
  char* page = MapReturns(1, kReadWrite);
  for (long i = 0; i < kPlaces; ++i) PutCode(page + i * kApart);
  CHECK(mprotect(page, kPageSize, kCode) == 0);
  return page;
}

THREAD(RunAll) {
  for (long i = 0; i < kPlaces; ++i) Run((char*)argument + i * kApart);
  ReadSecret();
  return NULL;
}

static void TooMany(void) { RunAll(MapPlaces()); }

static void NewThread(void) {
  char* page = MapPlaces();
  Run(page);
  Join(Start(RunAll, page));
}

// The resume flag keeps a breakpoint from firing.
static void ResumeFlag(void) {
  static void (*stack[1024])(void) = {[1023] = ReadSecret};
  const uint64_t frame[] = {(uintptr_t)MapPlaces() + 6, 0x33, 0x10202, (uintptr_t)&stack[1023],
                            0x2b};
  __asm__ volatile("mov %0, %%rsp; iretq" : : "b"(frame), "m"(frame), "a"(0), "c"(0), "d"(0));
}

WAYS({"too many places", TooMany}, {"a new thread", NewThread}, {"the resume flag", ResumeFlag})
