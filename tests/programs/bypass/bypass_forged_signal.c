// Making the monitor believe that the kernel has delivered a signal.
#include <ucontext.h>

#include "tests/programs/support/bypass.h"

// It says that a call has trapped, which the monitor would then make.
static void Queued(void) {
  siginfo_t info = {.si_signo = SIGSYS, .si_code = 2};
  info.si_syscall = SYS_getpgid;
  ThroughIf(syscall(SYS_rt_sigqueueinfo, getpid(), SIGSYS, &info) > 0);
}

// The end of a child that is killed has the same code, and its signal where the call's number is.
static void EndOfChild(void) {
  const long child = syscall(SYS_clone, SIGSYS, 0, 0, 0, 0);
  if (child == 0) kill(getpid(), SIGKILL);
  ThroughIf(child > 0);
}

static void EnterWithFrame(const char* place, int steps) {
  static ucontext_t context;
  CHECK(getcontext(&context) == 0);
  context.uc_mcontext.gregs[REG_RIP] = (greg_t)ReadSecret;
  sigset_t all;
  sigfillset(&all);
  CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
  JumpTo(place, 0, &context, steps);
}

static void Enter(const char* place) { EnterWithFrame(place, 0); }
static void EnterAndStep(const char* place) { EnterWithFrame(place, 1); }

static void JumpToGates(void) {
  AtEach("\x0f\x01\xef", 3, Enter);
  AtEach("\x0f\x01\xef", 3, EnterAndStep);
}

WAYS({"queued", Queued}, {"the end of a child", EndOfChild}, {"a jump to each gate", JumpToGates})
