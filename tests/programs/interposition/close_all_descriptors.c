// mvx keeps working when the program closes or overwrites every descriptor that it can name.
#include <sys/resource.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sites.h"

static int DescriptorLimit(void) {
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  // Limits of a billion exist, and walking one of those would take too long.
  return limit.rlim_cur < 1 << 16 ? (int)limit.rlim_cur : 1 << 16;
}

static void ExecTrue(void) {
  UseNewSites();
  execl("/bin/true", "true", NULL);
  CHECK(!"exec succeeds");
}

static void ExpectStillWorking(const char* after) {
  CHECK(open("/dev/null", O_RDONLY) == 3);
  CHECK(close(3) == 0);
  ExpectExit(Spawn(ExecTrue), 0);
  Say("fork and exec work after %s", after);
}

int main(void) {
  const int limit = DescriptorLimit();
  CHECK(syscall(SYS_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC) == 0);
  ExpectStillWorking("marking all close-on-exec");

  CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
  ExpectStillWorking("close_range");

  for (int fd = 3; fd < limit; ++fd) CHECK_FAILS(close(fd), EBADF);
  ExpectStillWorking("close");

  for (int fd = limit - 1; fd >= 3; --fd) {
    CHECK(dup2(STDOUT_FILENO, fd) == fd);
    CHECK(close(fd) == 0);
  }
  ExpectStillWorking("dup2");
  return 0;
}
