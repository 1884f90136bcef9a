// A stack overflow is caught on an alternate stack, and is fatal without one.
#include <setjmp.h>
#include <sys/resource.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

static sigjmp_buf recovery;
static volatile int keep_going = 1;

HANDLER(Recover) {
  UseNewSites();
  siglongjmp(recovery, 1);
}

static int Recurse(void) {
  volatile char frame[1024];
  frame[0] = 1;
  return keep_going ? Recurse() + frame[0] : 0;
}

static void Overflow(void) { CHECK(Recurse() < 0); }

int main(void) {
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
  if (limit.rlim_cur > 1 << 28) Skip("the stack limit is too high to overflow");

  Handle(SIGSEGV, Recover, SA_ONSTACK);
  ExpectDeath(Spawn(Overflow), SIGSEGV);
  Say("fatal without an alternate stack");

  static char stack[1 << 16];
  const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  CHECK(sigaltstack(&alternate, NULL) == 0);
  for (volatile int round = 0; round < kRounds; ++round) {
    if (sigsetjmp(recovery, 1) == 0) Overflow();
    Say("caught on the alternate stack");
  }
  return 0;
}
