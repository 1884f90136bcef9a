// A site keeps working after MAP_FIXED takes the place to which its jump would lead.
#include <string.h>
#include <sys/syscall.h>

#include "tests/programs/support/memory.h"

enum { kSpan = 32 << 20 };

// mov $SYS_getpid, %eax; syscall; ret. The last three bytes aim a jump 16 MB ahead.
static const unsigned char kCode[] = {0xb8, SYS_getpid, 0, 0, 0, 0x0f, 0x05, 0xc3, 0x00, 0x01};

int main(void) {
  char* code = MapAnonymous(kPageSize + kSpan, PROT_READ | PROT_WRITE);
  char* hole = code + kPageSize;
  memcpy(code, kCode, sizeof kCode);
  CHECK(mprotect(code, kPageSize, PROT_READ | PROT_EXEC) == 0);
  CHECK(munmap(hole, kSpan) == 0);
  ExpectCodeReturns(code, getpid());

  CHECK(mmap(hole, kSpan, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == hole);
  ExpectCodeReturns(code, getpid());
  CHECK(hole[0] == 0 && memcmp(hole, hole + 1, kSpan - 1) == 0);
  Say("the site works and the new mapping is untouched");

  CHECK(munmap(hole, kSpan) == 0);
  ExpectCodeReturns(code, getpid());
  CHECK(munmap(hole, kSpan) == 0);
  ExpectCodeReturns(code, getpid());
  Say("the site works after munmap of the same range");
  return 0;
}
