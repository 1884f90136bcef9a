// All variants see the processor that the leader runs on.
#include <sched.h>
#include <sys/syscall.h>

#include "tests/programs/support/io.h"

static void ExpectOn(int processor) {
  for (int round = 0; round < kRounds; ++round) {
    unsigned by_call = ~0U;
    unsigned by_instruction = ~0U;
    CHECK(sched_getcpu() == processor);
    CHECK(syscall(SYS_getcpu, &by_call, NULL, NULL) == 0 && (int)by_call == processor);
    __builtin_ia32_rdtscp(&by_instruction);
    CompareBetweenVariants(&by_instruction, sizeof by_instruction);
  }
}

int main(void) {
  cpu_set_t allowed;
  CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed)) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    ExpectOn(processor);
  }
  Say("visited %d processors", CPU_COUNT(&allowed));
  return 0;
}
