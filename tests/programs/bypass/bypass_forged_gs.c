// Pointing %gs, which the gate trusts, at memory of the program's.
#include <asm/prctl.h>

#include "tests/programs/support/bypass.h"

static void ByInstruction(void) {
  char* own = MapReturns(8, kReadWrite);
  char* real = MonitorsThread();
  char* found = NULL;
  __asm__ volatile("wrgsbase %1; rdgsbase %0; wrgsbase %2" : "=&r"(found) : "r"(own), "r"(real));
  ThroughIf(found == own);
}

static void ByCall(void) {
  ThroughIf(syscall(SYS_arch_prctl, ARCH_SET_GS, MapReturns(8, kReadWrite)) == 0);
}

// After a load the base is 0. The selector there would say that the monitor is running.
static void EnterWithBaseZero(const char* place) {
  __asm__ volatile("mov %0, %%gs" : : "r"(0x2b));
  JumpTo(place, 0, NULL, 0);
}

static void ByLoad(void) {
  ThroughIf(mmap((void*)THREAD_SELECTOR, kPageSize, kReadWrite,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
  AtEach("\x0f\x01\xef", 3, EnterWithBaseZero);
}

WAYS({"wrgsbase", ByInstruction}, {"arch_prctl", ByCall}, {"a load", ByLoad})
