// A bad pointer gives EFAULT, and a good one is not followed further than the kernel would.
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

static void ExpectEfault(void* bad) {
  const struct Pipe channel = MakePipe(0);
  SendByte(channel.writer);
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  const struct iovec bad_part = {bad, 1};
  const struct msghdr bad_parts = {.msg_iov = bad, .msg_iovlen = 1};

  CHECK_FAILS(syscall(SYS_read, channel.reader, bad, 1L), EFAULT);
  CHECK_FAILS(syscall(SYS_write, channel.writer, bad, 1L), EFAULT);
  CHECK_FAILS(syscall(SYS_writev, channel.writer, bad, 1L), EFAULT);
  CHECK_FAILS(syscall(SYS_writev, channel.writer, &bad_part, 1L), EFAULT);
  CHECK_FAILS(syscall(SYS_sendmsg, ends[0], bad, 0), EFAULT);
  CHECK_FAILS(syscall(SYS_sendmsg, ends[0], &bad_parts, 0), EFAULT);
  CHECK_FAILS(syscall(SYS_bind, ends[0], bad, 16), EFAULT);
  CHECK_FAILS(syscall(SYS_openat, AT_FDCWD, bad, O_RDONLY), EFAULT);
  CHECK_FAILS(syscall(SYS_stat, ".", bad), EFAULT);
  CHECK_FAILS(syscall(SYS_readlink, "/proc/self/exe", bad, 64), EFAULT);
  CHECK_FAILS(syscall(SYS_pipe2, bad, 0), EFAULT);
  CHECK_FAILS(syscall(SYS_poll, bad, 1L, 0), EFAULT);
  CHECK_FAILS(syscall(SYS_clock_gettime, CLOCK_REALTIME, bad), EFAULT);
  CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8L), EFAULT);
  CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, bad, 8L), EFAULT);
  CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, bad, NULL, 8L), EFAULT);
  CHECK_FAILS(syscall(SYS_rt_sigsuspend, bad, 8L), EFAULT);
  CHECK_FAILS(syscall(SYS_sigaltstack, bad, NULL), EFAULT);
}

static void AtEndOfMapping(char* end) {
  const char path[] = "/dev/null";
  memcpy(end - sizeof path, path, sizeof path);
  CHECK(access(end - sizeof path, F_OK) == 0);
  end[-1] = 'x';
  CHECK_FAILS(access(end - sizeof path, F_OK), EFAULT);

  const int fd = CreateFile("short", 0600, "text");
  CHECK(syscall(SYS_pread64, fd, end - 4, 100L, 0L) == 4 && memcmp(end - 4, "text", 4) == 0);
  CHECK(stat(".", (struct stat*)end - 1) == 0);
}

int main(void) {
  char* guard = MapUpToGuard(kPageSize);
  ExpectEfault(Opaque(8));
  ExpectEfault(guard);
  ExpectEfault(Opaque(0xffff800000000000));
  ExpectEfault(Opaque(0x8000000000000000));
  Say("EFAULT for unmapped, protected, kernel and non-canonical addresses");
  AtEndOfMapping(guard);
  Say("buffers may end where their mapping does");
  return 0;
}
