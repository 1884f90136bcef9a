// Each thread handles its own faults, on its own alternate stack.
#include <setjmp.h>

#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

enum { kThreads = 4, kFaults = 20, kStackSize = 16 * kPageSize };

static _Thread_local sigjmp_buf recovery;
static _Thread_local char* guard;

HANDLER(Recover) {
  CHECK(info->si_addr == guard);
  const char* frame = __builtin_frame_address(0);
  CHECK(guard - kStackSize <= frame && frame < guard);
  CHECK(sched_yield() == 0);
  siglongjmp(recovery, 1);
}

static void FaultOnce(void) {
  if (sigsetjmp(recovery, 1) != 0) return;
  *(volatile char*)guard = 1;
  CHECK(!"the store faults");
}

THREAD(Fault) {
  guard = MapUpToGuard(kStackSize);
  const stack_t stack = {.ss_sp = guard - kStackSize, .ss_size = kStackSize};
  CHECK(sigaltstack(&stack, NULL) == 0);
  for (int i = 0; i < kFaults; ++i) FaultOnce();
  return NULL;
}

int main(void) {
  Handle(SIGSEGV, Recover, SA_ONSTACK);
  RunThreads(kThreads, Fault);
  Say("every thread recovered");
  return 0;
}
