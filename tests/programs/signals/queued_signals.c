// Real-time signals queue with their values, while ordinary ones merge.
#include "tests/programs/support/signals.h"

HANDLER(Describe) {
  CHECK(info->si_pid == getpid() && info->si_code == SI_QUEUE);
  Say("signal %d with value %d", signal, info->si_value.sival_int);
}

int main(void) {
  const int signals[] = {SIGRTMIN + 1, SIGRTMIN, SIGUSR1};
  sigset_t all;
  sigfillset(&all);
  CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
  for (size_t i = 0; i < COUNT_OF(signals); ++i) {
    Handle(signals[i], Describe, 0);
    for (int value = 1; value <= 5; ++value) {
      // The wider member leaves no byte of the union unset.
      const union sigval payload = {.sival_ptr = (void*)(long)value};
      CHECK(sigqueue(getpid(), signals[i], payload) == 0);
    }
  }
  CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
  Say("all delivered");
  return 0;
}
