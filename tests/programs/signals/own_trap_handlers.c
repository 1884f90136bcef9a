// The program's handlers for SIGSYS and SIGSEGV get its own signals and none of mvx's traps.
#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

static volatile sig_atomic_t handled;

HANDLER(Count) {
  CHECK(info->si_code == SI_USER && info->si_pid == getpid());
  UseNewSites();
  ++handled;
}

HANDLER(Unprotect) {
  CHECK(info->si_code == SEGV_ACCERR);
  UseNewSites();
  CHECK(mprotect(info->si_addr, kPageSize, PROT_READ | PROT_WRITE) == 0);
  ++handled;
}

static void SentSignal(int number) {
  struct sigaction seen;
  CHECK(sigaction(number, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
  Handle(number, Count, 0);
  CHECK(sigaction(number, NULL, &seen) == 0 && seen.sa_sigaction == Count);

  handled = 0;
  UseNewSites();
  CHECK(kill(getpid(), number) == 0 && handled == 1);

  ChangeMask(SIG_BLOCK, number);
  CHECK(kill(getpid(), number) == 0 && handled == 1 && IsPending(number));
  ChangeMask(SIG_UNBLOCK, number);
  CHECK(handled == 2);

  CHECK(signal(number, SIG_IGN) != SIG_ERR);
  CHECK(kill(getpid(), number) == 0);
  UseNewSites();

  CHECK(signal(number, SIG_DFL) == SIG_IGN);
  const pid_t child = Fork();
  if (child == 0) _exit(raise(number));
  ExpectDeath(child, number);
  Say("signal %d can be handled, blocked, ignored and fatal", number);
}

static void RealFault(void) {
  Handle(SIGSEGV, Unprotect, 0);
  handled = 0;
  for (int round = 0; round < kRounds; ++round) {
    volatile char* page = MapAnonymous(kPageSize, PROT_NONE);
    *page = 'x';
    CHECK(*page == 'x');
  }
  Say("resumed after %d faults", handled);
}

static void FaultWhileBlocked(void) {
  ChangeMask(SIG_BLOCK, SIGSEGV);
  *(volatile char*)MapAnonymous(kPageSize, PROT_NONE) = 'x';
}

int main(void) {
  SentSignal(SIGSYS);
  SentSignal(SIGSEGV);
  RealFault();
  ExpectDeath(Spawn(FaultWhileBlocked), SIGSEGV);
  Say("a fault is fatal while SIGSEGV is blocked");
  return 0;
}
