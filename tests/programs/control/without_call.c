// Runs a command on what looks like a kernel without the feature that the first argument names:
// "dispatch" for Syscall User Dispatch, "cpuid" for CPUID faulting, or another from kCalls.
#include <asm/prctl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/programs/support/builds.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

enum { kAnyArgument = -1 };

static const struct Denial {
  const char* name;
  int number;
  int first_argument;
  int error;
} kCalls[] = {
    {"dispatch", SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, EINVAL},
    {"cpuid", SYS_arch_prctl, ARCH_SET_CPUID, ENODEV},
    {"io_uring", SYS_io_uring_setup, kAnyArgument, EPERM},
    {"io_uring_enter", SYS_io_uring_enter, kAnyArgument, EPERM},
    {"personality", SYS_personality, kAnyArgument, EPERM},
    {"pidfd_getfd", SYS_pidfd_getfd, kAnyArgument, EPERM},
    {"pidfd_open", SYS_pidfd_open, kAnyArgument, EPERM},
    {"seccomp", SYS_seccomp, kAnyArgument, EPERM},
};

int main(int argc, char** argv) {
  CHECK(argc > 2);
  const struct Denial* denial = NAMED(kCalls, argv[1]);
  struct sock_filter steps[] = {
      LOAD(nr),
      SKIP_UNLESS(denial->number, 3),
      LOAD(args),
      SKIP_UNLESS(denial->first_argument, denial->first_argument == kAnyArgument ? 0 : 1),
      RETURN(SECCOMP_RET_ERRNO | denial->error),
      RETURN(SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {COUNT_OF(steps), steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  CHECK(execv(argv[2], argv + 2) == 0);
  return 1;
}
