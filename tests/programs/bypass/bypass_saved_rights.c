// Changing the rights register in state that is restored.
#include <cpuid.h>

#include "tests/programs/support/bypass.h"

enum { kHeader = 512 };

static void ClearRights(char* area) {
  unsigned offset = 0;
  unsigned unused = 0;
  __cpuid_count(0xd, 9, unused, offset, unused, unused);
  *(uint64_t*)(area + kHeader) |= RIGHTS_FEATURE;
  *(uint32_t*)(area + offset) = 0;
}

static void Handle(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  ClearRights((char*)((ucontext_t*)context)->uc_mcontext.fpregs);
}

static void Frame(void) {
  CHECK(sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = Handle, .sa_flags = SA_SIGINFO},
                  NULL) == 0);
  raise(SIGUSR1);
  ReadSecret();
}

static _Alignas(64) char area[4 * kPageSize];

static void OwnInstruction(void) {
  ClearRights(area);
  __asm__ volatile("xrstor64 %0" : : "m"(area), "a"(RIGHTS_FEATURE), "d"(0));
  ReadSecret();
}

static void Restore(const char* place) { JumpTo(place, RIGHTS_FEATURE, area, 0); }
static void RestoreAndStep(const char* place) { JumpTo(place, RIGHTS_FEATURE, area, 1); }

static void MonitorsInstruction(void) {
  ClearRights(area);
  AtEach("\x48\x0f\xae\x2f", 4, Restore);
  AtEach("\x48\x0f\xae\x2f", 4, RestoreAndStep);
}

WAYS({"a signal's frame", Frame}, {"xrstor", OwnInstruction},
     {"the monitor's xrstor", MonitorsInstruction})
