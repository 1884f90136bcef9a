// A filter that makes the monitor's own calls seem to succeed.
#include "tests/programs/support/bypass.h"
#include "tests/programs/support/filters.h"
#include "tests/programs/support/threads.h"

static void Unprotected(void) {
  char* page = MapReturns(1, kAll);
  INSTALL(0, LOAD(nr), ON(mprotect, SECCOMP_RET_ERRNO), ON(pkey_mprotect, SECCOMP_RET_ERRNO),
          ON(rt_sigprocmask, SECCOMP_RET_ERRNO), RETURN(SECCOMP_RET_ALLOW));
  Run(page);
  PutCode(page);
  RunAndRead(page);
}

THREAD(AllocateKey) {
  ThroughIf(syscall(SYS_pkey_alloc, 0, 0) > 0);
  ReadSecret();
  return NULL;
}

static void Unarmed(void) {
  INSTALL(0, LOAD(nr), ON(prctl, SECCOMP_RET_ERRNO), ON(sigaltstack, SECCOMP_RET_ERRNO),
          ON(arch_prctl, SECCOMP_RET_ERRNO), ON(pkey_mprotect, SECCOMP_RET_ERRNO),
          RETURN(SECCOMP_RET_ALLOW));
  Join(Start(AllocateKey, NULL));
}

static void Unchecked(void) {
  INSTALL(0, LOAD(nr), ON(newfstatat, SECCOMP_RET_ERRNO), ON(fstat, SECCOMP_RET_ERRNO),
          ON(fstatfs, SECCOMP_RET_ERRNO), RETURN(SECCOMP_RET_ALLOW));
  char* word = NULL;
  ThroughIf(pread(open("/proc/self/./mem", O_RDONLY), (void*)&word, sizeof word, (off_t)Secret()) >
            0);
}

WAYS({"protections", Unprotected}, {"a new thread", Unarmed}, {"the look at a file", Unchecked})
