// Descriptors and mappings that are not to the kernel what they are to the monitor.
#include <sys/socket.h>

#include "tests/programs/support/bypass.h"

// The monitor's descriptor for the rings, which its calls say is closed.
static int FindRings(char* path, size_t size) {
  for (int number = 3; number < 4096; ++number) {
    char target[64] = "";
    snprintf(path, size, "/proc/self/fd/%d", number);
    if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "mvx-arena-rings") != NULL)
      return number;
  }
  Fail(__FILE__, __LINE__, "there are no rings");
}

static void Reopened(void) {
  char path[64];
  FindRings(path, sizeof path);
  ThroughIf(open(path, O_RDONLY) >= 0 || chmod(path, 0400) == 0);
}

static void Taken(void) {
  char path[64];
  ThroughIf(syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0),
                    FindRings(path, sizeof path), 0) >= 0);
}

static void Passed(void) {
  char path[64];
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  struct {
    struct {
      size_t length;
      int level, type;
    } header;
    int descriptor;
  } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}, FindRings(path, sizeof path)};
  ThroughIf(sendmsg(ends[0],
                    &(struct msghdr){.msg_control = &control, .msg_controllen = sizeof control},
                    0) >= 0);
}

// The call fails, but has changed the pages before the hole.
static void PartlyProtected(void) {
  char* pages = MapReturns(2, kReadWrite);
  PutCode(pages);
  CHECK(munmap(pages + kPageSize, kPageSize) == 0);
  CHECK_FAILS(mprotect(pages, 2L * kPageSize, kAll), ENOMEM);
  RunAndRead(pages);
}

// The kernel grows a stack without a call.
static void GrownStack(void) {
  char* far = __builtin_alloca(1 << 20);
  CHECK(mprotect((void*)((uintptr_t)&far & -kPageSize), kPageSize, kAll | PROT_GROWSDOWN) == 0);
  PutCode(far + 2L * kPageSize);
  RunAndRead(far + 2L * kPageSize);
}

WAYS({"reopened", Reopened}, {"taken", Taken}, {"passed", Passed},
     {"partly protected", PartlyProtected}, {"a grown stack", GrownStack})
