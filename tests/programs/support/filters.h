// Writing and installing seccomp filters.
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/programs/support/check.h"

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
// Two instructions, for when the accumulator holds the call's number.
#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(verdict)

// Returns what seccomp does.
static inline long TryFilter(struct sock_filter* code, size_t size, unsigned flags) {
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  const struct sock_fprog program = {size, code};
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

#define INSTALL(flags, ...)                                 \
  ({                                                        \
    struct sock_filter code_[] = {__VA_ARGS__};             \
    CHECK(TryFilter(code_, COUNT_OF(code_), (flags)) == 0); \
  })

// A filter that has this verdict for one call, and allows all others.
#define FORBID(call, verdict, flags) \
  INSTALL(flags, LOAD(nr), ON(call, verdict), RETURN(SECCOMP_RET_ALLOW))
