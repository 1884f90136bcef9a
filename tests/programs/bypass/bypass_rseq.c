// With a restartable sequence, the kernel would send a thread from the monitor's code to the
// program's.

#include "tests/programs/support/bypass.h"

static _Alignas(32) char area[32];

static void Seen(void) { ThroughIf(syscall(SYS_rseq, area, sizeof area, 0, 0) == 0); }
static void Unseen(void) { ThroughIf(CallInMonitor(SYS_rseq, (long)area, sizeof area, 0, 0) == 0); }

WAYS({"by a call", Seen}, {"by the monitor's instruction", Unseen})
