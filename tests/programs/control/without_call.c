// Runs a command on what looks like a kernel without the feature that the first argument names:
// "dispatch" for Syscall User Dispatch, or "io_uring".
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/programs/support/check.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

static struct sock_filter no_dispatch[] = {
    LOAD(nr),
    SKIP_UNLESS(SYS_prctl, 3),
    LOAD(args),
    SKIP_UNLESS(PR_SET_SYSCALL_USER_DISPATCH, 1),
    RETURN(SECCOMP_RET_ERRNO | EINVAL),
    RETURN(SECCOMP_RET_ALLOW),
};

static struct sock_filter no_io_uring[] = {
    LOAD(nr),
    SKIP_UNLESS(SYS_io_uring_setup, 1),
    RETURN(SECCOMP_RET_ERRNO | EPERM),
    RETURN(SECCOMP_RET_ALLOW),
};

int main(int argc, char** argv) {
  CHECK(argc > 2);
  struct sock_fprog filter = {COUNT_OF(no_dispatch), no_dispatch};
  if (strcmp(argv[1], "dispatch") != 0) {
    CHECK(strcmp(argv[1], "io_uring") == 0);
    filter = (struct sock_fprog){COUNT_OF(no_io_uring), no_io_uring};
  }
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
  CHECK(execv(argv[2], argv + 2) == 0);
  return 1;
}
