// Each call that waits for a signal gets it, whether it is already pending or comes later.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/signals.h"

static sigset_t none;
static volatile sig_atomic_t handled;

HANDLER(Count) { ++handled; }

static void ExpectInterrupted(int result) {
  CHECK_FAILS(result, EINTR);
  CHECK(handled == 1);
}

static void Sigsuspend(void) { ExpectInterrupted(sigsuspend(&none)); }
static void Ppoll(void) { ExpectInterrupted(ppoll(NULL, 0, NULL, &none)); }
static void Pselect(void) { ExpectInterrupted(pselect(0, NULL, NULL, NULL, NULL, &none)); }

static void EpollPwait(void) {
  struct epoll_event event;
  ExpectInterrupted(epoll_pwait(epoll_create1(0), &event, 1, -1, &none));
}

static void Sigwaitinfo(void) {
  const sigset_t wanted = Only(SIGUSR1);
  siginfo_t info;
  CHECK(sigwaitinfo(&wanted, &info) == SIGUSR1 && info.si_uid == getuid() && handled == 0);
}

static void Signalfd(void) {
  const sigset_t wanted = Only(SIGUSR1);
  struct signalfd_siginfo info;
  CHECK(read(signalfd(-1, &wanted, 0), &info, sizeof info) == sizeof info);
  CHECK(info.ssi_signo == SIGUSR1 && handled == 0);
}

static void SignalParent(void) { CHECK(kill(getppid(), SIGUSR1) == 0); }

static void Try(const char* name, void (*await)(void)) {
  handled = 0;
  CHECK(raise(SIGUSR1) == 0 && IsPending(SIGUSR1));
  await();

  handled = 0;
  const pid_t sender = Spawn(SignalParent);
  await();
  ExpectExit(sender, 0);
  CHECK(IsBlocked(SIGUSR1) && !IsPending(SIGUSR1));
  Say("%s got both signals", name);
}

int main(void) {
  sigemptyset(&none);
  Handle(SIGUSR1, Count, 0);
  ChangeMask(SIG_BLOCK, SIGUSR1);
  Try("sigsuspend", Sigsuspend);
  Try("ppoll", Ppoll);
  Try("pselect", Pselect);
  Try("epoll_pwait", EpollPwait);
  Try("sigwaitinfo", Sigwaitinfo);
  Try("signalfd", Signalfd);
  return 0;
}
