// Each kind of timer sends its signal.
#include <time.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

static volatile sig_atomic_t fired;

HANDLER(Note) { fired = signal; }

static void IntervalTimer(const char* name, int timer, int signal) {
  Handle(signal, Note, SA_RESTART);
  StartTicking(timer);
  // Two of the timers count only while the process runs.
  while (fired != signal) {
    for (int step = 0; step < 100000; ++step) __asm__ volatile("");
    CHECK(getppid() > 0);
  }
  struct itimerval left;
  CHECK(getitimer(timer, &left) == 0 && left.it_interval.tv_usec > 0);
  CompareBetweenVariants(&left, sizeof left);
  StopTicking(timer);
  Say("%s fired", name);
}

static void Await(int signal, int code) {
  const sigset_t wanted = Only(signal);
  siginfo_t info;
  CHECK(sigwaitinfo(&wanted, &info) == signal && info.si_code == code);
}

static void Alarm(void) {
  ChangeMask(SIG_BLOCK, SIGALRM);
  CHECK(alarm(3600) == 0 && alarm(0) > 0);
  CHECK(ualarm(1000, 0) == 0);
  Await(SIGALRM, SI_KERNEL);
  Say("alarm fired");
}

static void PosixTimer(void) {
  ChangeMask(SIG_BLOCK, SIGUSR1);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  const struct itimerspec soon = {.it_value = {0, 1000000}};
  CHECK(timer_settime(timer, 0, &soon, NULL) == 0);
  Await(SIGUSR1, SI_TIMER);
  CHECK(timer_delete(timer) == 0);
  Say("POSIX timer fired");
}

int main(void) {
  IntervalTimer("ITIMER_REAL", ITIMER_REAL, SIGALRM);
  IntervalTimer("ITIMER_VIRTUAL", ITIMER_VIRTUAL, SIGVTALRM);
  IntervalTimer("ITIMER_PROF", ITIMER_PROF, SIGPROF);
  Alarm();
  PosixTimer();
  return 0;
}
