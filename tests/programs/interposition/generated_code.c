// Calls from generated code work after that code is changed, replaced or moved.
#include <string.h>
#include <sys/syscall.h>

#include "tests/programs/support/memory.h"

enum { kWritable = PROT_READ | PROT_WRITE, kExecutable = PROT_READ | PROT_EXEC };

// mov $SYS_getpid, %eax; syscall; add $1, %eax; ret
static const unsigned char kCode[] = {0xb8, SYS_getpid, 0, 0, 0, 0x0f, 0x05, 0x83, 0xc0, 1, 0xc3};
enum { kNumberAt = 1, kSiteAt = 5, kAddendAt = 9 };

static void Protect(char* page, int protection) {
  CHECK(mprotect(page, kPageSize, protection) == 0);
}

static char* Generate(char* page, int protection) {
  memcpy(page, kCode, sizeof kCode);
  Protect(page, protection);
  ExpectCodeReturns(page, getpid() + 1);
  return page;
}

static void ChangeInPlace(int protection) {
  char* code = Generate(MapAnonymous(kPageSize, kWritable), protection);
  const int edit = protection | kWritable;

  // The addend is among the bytes that a jump at the site borrows.
  Protect(code, protection == kExecutable ? kWritable : edit);
  CHECK(memcmp(code, kCode, sizeof kCode) == 0);
  code[kAddendAt] = 2;
  code[kNumberAt] = SYS_getppid;
  Protect(code, protection);
  ExpectCodeReturns(code, getppid() + 2);

  Protect(code, edit);
  memset(code + kSiteAt, 0x90, 2);
  Protect(code, protection);
  ExpectCodeReturns(code, SYS_getppid + 2);
}

static void Replace(void) {
  char* code = Generate(MapAnonymous(kPageSize, kWritable), kExecutable);
  CHECK(munmap(code, kPageSize) == 0);
  for (int round = 0; round < kRounds; ++round) {
    CHECK(mmap(code, kPageSize, kWritable, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
    // Undoing the patch of a mapping that has gone would show up here.
    Protect(code, kWritable);
    CHECK(code[kSiteAt] == 0);
    Generate(code, kExecutable);
  }
}

static void Move(void) {
  char* code = Generate(MapAnonymous(kPageSize, kWritable), kExecutable);
  char* target = MapAnonymous(kPageSize, PROT_NONE);
  CHECK(mremap(code, kPageSize, kPageSize, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
  ExpectCodeReturns(target, getpid() + 1);
}

// With only a `ret` after it, the site lacks the three bytes that a jump would borrow.
static void EndOfMapping(void) {
  char* end = MapUpToGuard(kPageSize);
  char* code = end - (kSiteAt + 3);
  memcpy(code, kCode, kSiteAt + 2);
  end[-1] = (char)0xc3;
  Protect(end - kPageSize, kExecutable);
  ExpectCodeReturns(code, getpid());
}

// A patch in shared code would show in its other mapping.
static void Shared(void) {
  const int fd = memfd_create("code", 0);
  CHECK(write(fd, kCode, sizeof kCode) == sizeof kCode);
  char* code = mmap(NULL, kPageSize, kExecutable, MAP_SHARED, fd, 0);
  CHECK(code != MAP_FAILED);
  ExpectCodeReturns(code, getpid() + 1);
  unsigned char stored[sizeof kCode];
  CHECK(pread(fd, stored, sizeof stored, 0) == sizeof stored);
  CHECK(memcmp(stored, kCode, sizeof kCode) == 0);
}

// Usage: generated_code [shared]
int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) {
    Shared();
    Say("shared code runs unchanged");
    return 0;
  }
  ChangeInPlace(kExecutable);
  ChangeInPlace(kExecutable | kWritable);
  Say("changed code runs");
  Replace();
  Say("replaced code runs");
  Move();
  Say("moved code runs");
  EndOfMapping();
  Say("code at the end of a mapping runs");
  return 0;
}
