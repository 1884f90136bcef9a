// Calls that would get around mvx fail, and leave it in charge. This cannot pass natively.
#include <asm/prctl.h>
#include <sys/prctl.h>
#include <sys/rseq.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/sites.h"

static void UnsupervisedInterfaces(void) {
  static _Alignas(32) char parameters[128];
  CHECK_FAILS(syscall(SYS_io_uring_setup, 8, parameters), ENOSYS);
  CHECK_FAILS(syscall(SYS_io_setup, 8, parameters), ENOSYS);
  CHECK_FAILS(syscall(SYS_rseq, parameters, 32, 0, RSEQ_SIG), ENOSYS);
}

static void SegmentBase(void) {
  static char block[kPageSize];
  CHECK_FAILS(syscall(SYS_arch_prctl, ARCH_SET_GS, block), EPERM);
}

static void ChangeDispatch(long mode, char* selector) {
  CHECK(prctl(PR_SET_SYSCALL_USER_DISPATCH, mode, 0L, 0L, selector) == -1);
  CHECK(errno == EINVAL || errno == EPERM);
}

int main(void) {
  static char allow_all = SYSCALL_DISPATCH_FILTER_ALLOW;
  for (int round = 0; round < kRounds; ++round) {
    UnsupervisedInterfaces();
    SegmentBase();
    ChangeDispatch(PR_SYS_DISPATCH_OFF, NULL);
    ChangeDispatch(PR_SYS_DISPATCH_ON, &allow_all);
  }
  // This site has not been rewritten, and the kernel itself would answer EINVAL or EFAULT.
  CHECK(RawCall(SYS_rseq, 0, 0, 0) == -ENOSYS);
  Say("refused, and still intercepted");
  return 0;
}
