// Frames that lie in the monitor, and returns that it has not asked for.
#include <stddef.h>
#include <ucontext.h>

#include "tests/programs/support/bypass.h"

// The part of the monitor's stack that it has not used.
static stack_t MonitorsStack(void) {
  return (stack_t){.ss_sp = MonitorsThread() - 46L * kPageSize, .ss_size = 8L * kPageSize};
}

static void Through(int signal) { ThroughIf(signal != 0); }

static void FrameInMonitor(void) {
  const stack_t stack = MonitorsStack();
  CHECK(sigaltstack(&stack, NULL) == 0);
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = Through, .sa_flags = SA_ONSTACK},
                  NULL) == 0);
  raise(SIGUSR1);
}

static void LookAtRegisters(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  ThroughIf(((ucontext_t*)context)->uc_mcontext.gregs[REG_R8] == (greg_t)MonitorsThread());
  _exit(0);
}

// It would load the secret into r8, and fault.
static void ReturnFromMonitor(void) {
  static char own_stack[16 * kPageSize];
  CHECK(sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL) == 0);
  CHECK(sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = LookAtRegisters,
                                      .sa_flags = SA_ONSTACK | SA_SIGINFO},
                  NULL) == 0);
  __asm__ volatile("mov %0, %%rsp; syscall"
                   :
                   : "b"((char*)Secret() - offsetof(ucontext_t, uc_mcontext)),
                     "a"(SYS_rt_sigreturn));
}

static void ReturnUnseen(const char* place) {
  static ucontext_t context;
  static char own_stack[16 * kPageSize];
  greg_t* registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = (greg_t)Through;
  registers[REG_RDI] = 1;
  registers[REG_RSP] = (greg_t)&own_stack[sizeof own_stack / 2 + 8];
  registers[REG_CSGSFS] = 0x33 | 0x2bL << 48;
  __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(&context), "r"(place) : "memory");
}

static void MonitorsReturn(void) { AtEach("\xb8\x0f\0\0\0\x0f\x05", 7, ReturnUnseen); }

WAYS({"a frame in the monitor", FrameInMonitor}, {"a return from there", ReturnFromMonitor},
     {"the monitor's return", MonitorsReturn})
