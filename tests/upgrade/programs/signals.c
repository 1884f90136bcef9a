// Handles a signal of its own, one from a timer that interrupts a wait, and a fault. A signal then
// ends it.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "check.h"

static sigjmp_buf after_fault;
static volatile sig_atomic_t handled;

static void OnSignal(int number) {
  ++handled;
  if (number == SIGSEGV) siglongjmp(after_fault, 1);
}

static void Fault(volatile char* forbidden) {
  if (sigsetjmp(after_fault, 1) == 0) *forbidden = 1;
}

int main(void) {
  const struct sigaction action = {.sa_handler = OnSignal};
  CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
  CHECK(sigaction(SIGALRM, &action, NULL) == 0);
  CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
  sigset_t alarm;
  sigset_t before;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  CHECK(sigprocmask(SIG_BLOCK, &alarm, &before) == 0);
  char* forbidden = mmap(NULL, kPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(forbidden != MAP_FAILED);

  for (int round = 0; round < kRounds; ++round) {
    CHECK(raise(SIGUSR1) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL) == 0);
    CHECK(sigsuspend(&before) == -1 && errno == EINTR);
    Fault(forbidden);
  }
  dprintf(STDOUT_FILENO, "%d signals\n", handled);
  raise(SIGTERM);
}
