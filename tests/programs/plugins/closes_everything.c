// Closes every descriptor but the first three, in both ways that daemons do.
#include <sys/syscall.h>

#include "tests/programs/support/io.h"

int main(void) {
  for (int fd = 3; fd < 1024; ++fd) CHECK_FAILS(close(fd), EBADF);
  CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
  CHECK(open("/dev/null", O_RDONLY) == 3);
  Say("closed");
  return 0;
}
