// Both sides of a contest for a POSIX lock on the file `locked`.
//
//   read, write  Takes such a lock, and releases it at the first line of input. Ends at the second.
//   try          Tries once to get a write lock.
//   contend      Keeps trying until it has the lock or its input ends.
#include <poll.h>

#include "tests/programs/support/promotion.h"

static bool SetLock(int fd, short type) {
  const struct flock lock = {.l_type = type, .l_start = 10, .l_len = 5};
  if (fcntl(fd, F_SETLK, &lock) == 0) return true;
  CHECK(errno == EAGAIN);
  return false;
}

static bool Contend(int fd) {
  Say("contending");
  for (struct pollfd input = {STDIN_FILENO, POLLIN, 0}; poll(&input, 1, 0) == 0;) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      if (SetLock(fd, F_WRLCK)) return true;
    }
  }
  return false;
}

int main(int argc, char** argv) {
  const int fd = open("locked", O_RDWR | O_CREAT, 0644);
  CHECK(argc == 2 && fd >= 0);
  if (strcmp(argv[1], "try") == 0) {
    Say("got it: %s", YesOrNo(SetLock(fd, F_WRLCK)));
  } else if (strcmp(argv[1], "contend") == 0) {
    Say("got it: %s", YesOrNo(Contend(fd)));
  } else {
    CHECK(SetLock(fd, strcmp(argv[1], "read") == 0 ? F_RDLCK : F_WRLCK));
    AwaitPromotion();
    CHECK(SetLock(fd, F_UNLCK));
    AwaitPromotion();
  }
  return 0;
}
