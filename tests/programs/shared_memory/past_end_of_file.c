// A page of a shared mapping gives SIGBUS for just as long as it lies past the end of the file.
#include <setjmp.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/signals.h"

static sigjmp_buf recovery;
static volatile char* second_page;

HANDLER(Recover) {
  CHECK(info->si_code == BUS_ADRERR && info->si_addr == second_page);
  siglongjmp(recovery, 1);
}

static void Touch(const char* when) {
  if (sigsetjmp(recovery, 1) == 0) {
    Say("%s: found %d", when, (*second_page)++);
  } else {
    Say("%s: SIGBUS", when);
  }
}

int main(void) {
  Handle(SIGBUS, Recover, 0);
  const int fd = CreateFile("file", 0600, "short");
  second_page = (char*)MapShared(fd, 2UL * kPageSize) + kPageSize;
  Touch("at first");
  for (int round = 0; round < kRounds; ++round) {
    CHECK(ftruncate(fd, kPageSize + 1) == 0);
    Touch("after growing");
    CHECK(ftruncate(fd, kPageSize) == 0);
    Touch("after shrinking");
    CHECK(posix_fallocate(fd, 0, kPageSize + 1) == 0);
    Touch("after allocating");
    CHECK(close(CreateFile("file", 0600, "")) == 0);
    Touch("after O_TRUNC");
  }
  return 0;
}
