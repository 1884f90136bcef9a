// Meets the limit from the docs that the argument names. This cannot pass natively.
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"

static void AbsentCalls(void) {
  const long numbers[] = {SYS_userfaultfd,
                          SYS_perf_event_open,
                          SYS_bpf,
                          SYS_mbind,
                          SYS_set_mempolicy,
                          SYS_get_mempolicy,
                          SYS_process_vm_readv,
                          SYS_process_vm_writev,
                          SYS_landlock_create_ruleset};
  for (size_t i = 0; i < COUNT_OF(numbers); ++i)
    CHECK_FAILS(syscall(numbers[i], 0L, 0L, 0L, 0L, 0L, 0L), ENOSYS);
  CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0L, 0L, 0L), EINVAL);
}

static void UnknownRequests(void) {
  enum { kUnknown = 0x7e7e };
  CHECK_FAILS(ioctl(STDOUT_FILENO, kUnknown, 0L), ENOTTY);
  CHECK_FAILS(fcntl(STDOUT_FILENO, kUnknown, 0L), EINVAL);
  CHECK_FAILS(prctl(kUnknown, 0L, 0L, 0L, 0L), EINVAL);
}

static int Return(void* argument) { return argument != NULL; }

static void SharedHandlers(void) {
  static _Alignas(16) char stack[4 * kPageSize];
  CHECK_FAILS(clone(Return, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | SIGCHLD, NULL),
              EINVAL);
}

static void RequeueToPriorityMutex(void) {
  static int words[2];
  CHECK_FAILS(syscall(SYS_futex, &words[0], FUTEX_WAIT_REQUEUE_PI, 1, NULL, &words[1], 0), ENOSYS);
}

static void SharedFiles(void) {
  for (int count = 0; count <= 1024; ++count) {
    const int fd = memfd_create("shared", 0);
    CHECK(fd >= 0 && ftruncate(fd, kPageSize) == 0);
    const void* start = mmap(NULL, kPageSize, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(count < 1024 ? start != MAP_FAILED : start == MAP_FAILED && errno == ENOMEM);
    CHECK(close(fd) == 0);
  }
}

static void KernelCopies(void) {
  const int from = CreateFile("from", 0644, "text");
  off_t offset = 0;
  CHECK_FAILS(copy_file_range(from, &offset, CreateFile("to", 0644, ""), NULL, 4, 0), EXDEV);
  CHECK_FAILS(splice(from, &offset, STDOUT_FILENO, NULL, 4, 0), EINVAL);
}

// These four stand in the way of a promotion.
static void Timers(void) {
  struct sigevent silent = {.sigev_notify = SIGEV_NONE};
  timer_t timer;
  for (int i = 0; i < 257; ++i) CHECK(timer_create(CLOCK_MONOTONIC, &silent, &timer) == 0);
}

static void Pidfd(void) { CHECK(syscall(SYS_pidfd_open, getpid(), 0) >= 0); }

static void Root(void) { CHECK(chroot(".") == 0); }

static void Namespace(void) { CHECK(unshare(CLONE_NEWUTS) == 0); }

static const struct {
  const char* name;
  void (*meet)(void);
} kLimits[] = {
    {"absent-calls", AbsentCalls},
    {"unknown-requests", UnknownRequests},
    {"shared-handlers", SharedHandlers},
    {"requeue-pi", RequeueToPriorityMutex},
    {"shared-files", SharedFiles},
    {"kernel-copies", KernelCopies},
    {"timers", Timers},
    {"pidfd", Pidfd},
    {"root", Root},
    {"namespace", Namespace},
};

int main(int argc, char** argv) {
  CHECK(argc == 2);
  NAMED(kLimits, argv[1])->meet();
  Say("met");
  AwaitEnd(STDIN_FILENO);
  return 0;
}
