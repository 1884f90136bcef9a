// New sites work whichever way every signal, SIGSYS and SIGSEGV included, came to be blocked.
#include <poll.h>
#include <ucontext.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

static sigset_t all;
static volatile sig_atomic_t handled;

static void ExpectTrapsBlocked(int blocked) {
  CHECK(IsBlocked(SIGSYS) == blocked && IsBlocked(SIGSEGV) == blocked);
}

static void UnblockAll(void) { CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0); }

static void InChild(void) {
  UseNewSites();
  ExpectTrapsBlocked(1);
  execl("/bin/true", "true", NULL);
  CHECK(!"exec succeeds");
}

static void BySigprocmask(void) {
  CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
  UseNewSites();
  ExpectTrapsBlocked(1);
  ExpectExit(Spawn(InChild), 0);
  UnblockAll();
  Say("blocked by sigprocmask");
}

HANDLER(UnderHandlerMask) {
  UseNewSites();
  ExpectTrapsBlocked(1);
  ++handled;
}

static void ByHandlerMask(void) {
  const struct sigaction action = {
      .sa_sigaction = UnderHandlerMask, .sa_mask = all, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  CHECK(raise(SIGUSR1) == 0);
  ExpectTrapsBlocked(0);
  Say("blocked by sa_mask");
}

HANDLER(UnderPollMask) {
  UseNewSites();
  ExpectTrapsBlocked(1);
  ++handled;
}

static void ByPpoll(void) {
  Handle(SIGUSR1, UnderPollMask, 0);
  ChangeMask(SIG_BLOCK, SIGUSR1);
  CHECK(raise(SIGUSR1) == 0);
  sigset_t others = all;
  sigdelset(&others, SIGUSR1);
  CHECK_FAILS(ppoll(NULL, 0, NULL, &others), EINTR);
  ExpectTrapsBlocked(0);
  CHECK(IsBlocked(SIGUSR1));
  UnblockAll();
  Say("blocked by ppoll");
}

HANDLER(BlockOnReturn) {
  sigaddset(&((ucontext_t*)context)->uc_sigmask, SIGSYS);
  sigaddset(&((ucontext_t*)context)->uc_sigmask, SIGSEGV);
  ++handled;
}

static void BySigreturn(void) {
  Handle(SIGUSR1, BlockOnReturn, 0);
  CHECK(kill(getpid(), SIGUSR1) == 0);
  UseNewSites();
  ExpectTrapsBlocked(1);
  Say("blocked by sigreturn");
}

int main(void) {
  sigfillset(&all);
  BySigprocmask();
  ByHandlerMask();
  ByPpoll();
  BySigreturn();
  CHECK(handled == 3);
  return 0;
}
