// A SIGEV_THREAD timer runs its function in another thread, with the variant's own pointer.
#include <signal.h>

#include "tests/programs/support/threads.h"

static void Expire(union sigval value) {
  CHECK(ThreadId() != getpid());
  Post(value.sival_ptr);
}

int main(void) {
  static sem_t expired;
  CHECK(sem_init(&expired, 0, 0) == 0);
  for (int round = 0; round < kRounds; ++round) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &expired};
    event.sigev_notify_function = Expire;
    timer_t timer = NULL;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int shot = 0; shot < kRounds; ++shot) {
      const struct itimerspec once = {.it_value.tv_nsec = 1000000};
      CHECK(timer_settime(timer, 0, &once, NULL) == 0);
      Await(&expired);
    }
    CHECK(timer_delete(timer) == 0);
    Say("timer %d has expired", round);
  }
  return 0;
}
