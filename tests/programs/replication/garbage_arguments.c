// Bits that the kernel ignores may differ between variants.
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/programs/support/variants.h"

static long WithUpperHalf(int value) { return (long)Garbage() << 32 | (uint32_t)value; }

static void UnusedArguments(void) {
  const long junk = Garbage();
  CHECK(syscall(SYS_getpid, junk, junk, junk, junk, junk, junk) == getpid());
  CHECK(syscall(SYS_open, "/dev/null", O_RDONLY, junk, junk) >= 0);
  const long fd = syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY, junk);
  CHECK(fd >= 0);
  CHECK(syscall(SYS_fcntl, fd, F_GETFD, junk) == 0);
  CHECK(syscall(SYS_fcntl, fd, F_GETFL, junk) >= 0);
  CHECK(syscall(SYS_close, fd, junk) == 0);
}

static void UpperHalves(void) {
  const long fd = syscall(SYS_openat, WithUpperHalf(AT_FDCWD), "file",
                          WithUpperHalf(O_WRONLY | O_CREAT), WithUpperHalf(0600));
  CHECK(fd >= 0);
  CHECK(syscall(SYS_write, WithUpperHalf(fd), "x", 1L) == 1);
  CHECK(syscall(SYS_lseek, WithUpperHalf(fd), 0L, WithUpperHalf(SEEK_CUR)) == 1);
  CHECK(syscall(SYS_close, WithUpperHalf(fd)) == 0);
  CHECK(syscall(SYS_kill, WithUpperHalf(getpid()), WithUpperHalf(0)) == 0);
}

static void SocketAddresses(void) {
  struct sockaddr_in address;
  Scribble(&address, sizeof address);
  address.sin_family = AF_INET;
  address.sin_port = 0;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  const int fd = socket(AF_INET, SOCK_DGRAM, 0);
  CHECK(fd >= 0 && bind(fd, (struct sockaddr*)&address, sizeof address) == 0);

  socklen_t size = sizeof address;
  CHECK(getsockname(fd, (struct sockaddr*)&address, &size) == 0);
  Scribble(address.sin_zero, sizeof address.sin_zero);
  CHECK(sendto(fd, "x", 1, 0, (struct sockaddr*)&address, size) == 1);
  CHECK(connect(fd, (struct sockaddr*)&address, size) == 0);
}

static void Padding(void) {
  struct flock lock;
  Scribble(&lock, sizeof lock);
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  lock.l_start = lock.l_len = 0;
  const int file = CreateFile("locked", 0600, "");
  CHECK(fcntl(file, F_SETLK, &lock) == 0);

  struct pollfd wanted;
  Scribble(&wanted, sizeof wanted);
  wanted.fd = file;
  wanted.events = POLLOUT;
  CHECK(poll(&wanted, 1, -1) == 1 && wanted.revents == POLLOUT);

  static char memory[1 << 16];
  stack_t stack;
  Scribble(&stack, sizeof stack);
  stack.ss_sp = memory;
  stack.ss_size = sizeof memory;
  stack.ss_flags = 0;
  CHECK(sigaltstack(&stack, NULL) == 0);
}

static void IgnoredStruct(void) {
  const int set = epoll_create1(0);
  const struct Pipe watched = MakePipe(0);
  struct epoll_event event = {.events = EPOLLIN};
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, watched.reader, &event) == 0);
  Scribble(&event, sizeof event);
  CHECK(epoll_ctl(set, EPOLL_CTL_DEL, watched.reader, &event) == 0);
}

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    UnusedArguments();
    UpperHalves();
    SocketAddresses();
    Padding();
    IgnoredStruct();
  }
  Say("garbage made no difference");
  return 0;
}
