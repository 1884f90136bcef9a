// Handlers run on the alternate stack if they ask for it, and sigaltstack tells the truth.
#include <stdint.h>

#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

static char stack[1 << 16];

static int StackFlags(void) {
  stack_t current;
  CHECK(sigaltstack(NULL, &current) == 0);
  return current.ss_flags;
}

HANDLER(SayWhere) {
  const int on_alternate = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack < sizeof stack;
  UseNewSites();
  Say("signal %d on the %s stack, flags %d", signal, on_alternate ? "alternate" : "usual",
      StackFlags());
  if (on_alternate) {
    const stack_t off = {.ss_flags = SS_DISABLE};
    CHECK_FAILS(sigaltstack(&off, NULL), EPERM);
  }
  if (signal == SIGUSR1) CHECK(raise(SIGUSR2) == 0);
}

int main(void) {
  CHECK(StackFlags() == SS_DISABLE);
  const stack_t tiny = {.ss_sp = stack, .ss_size = 16};
  CHECK_FAILS(sigaltstack(&tiny, NULL), ENOMEM);

  const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  stack_t seen;
  CHECK(sigaltstack(&alternate, NULL) == 0 && sigaltstack(NULL, &seen) == 0);
  CHECK(seen.ss_sp == stack && seen.ss_size == sizeof stack && seen.ss_flags == 0);

  Handle(SIGUSR1, SayWhere, SA_ONSTACK);
  Handle(SIGUSR2, SayWhere, 0);
  for (int round = 0; round < kRounds; ++round) CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0);

  const stack_t off = {.ss_flags = SS_DISABLE};
  CHECK(sigaltstack(&off, NULL) == 0);
  CHECK(raise(SIGUSR1) == 0);
  return 0;
}
