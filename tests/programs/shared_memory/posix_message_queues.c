// Each POSIX message arrives once, by priority, and is announced. The first argument is the queue's
// name, and the second says whether a signal or a thread makes the announcement.
#include <mqueue.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

enum { kMessageSize = 32 };

static mqd_t queue;
static sem_t announced;

static void Announce(union sigval value) {
  CHECK(value.sival_ptr == &announced);
  Post(&announced);
}

HANDLER(AnnounceFromHandler) { Announce(info->si_value); }

static void SendAll(void) {
  for (unsigned priority = 1; priority <= kRounds; ++priority) {
    CHECK(mq_send(queue, "message", 4 + priority, priority) == 0);
  }
}

static void ReceiveAll(void) {
  char text[kMessageSize];
  for (int i = 0; i < kRounds; ++i) {
    unsigned priority = 0;
    const ssize_t length = mq_receive(queue, text, sizeof text, &priority);
    struct mq_attr attributes;
    CHECK(length > 0 && mq_getattr(queue, &attributes) == 0);
    Say("priority %u: %.*s, %ld left", priority, (int)length, text, attributes.mq_curmsgs);
  }
  const struct timespec deadline = Soon();
  CHECK_FAILS(mq_timedreceive(queue, text, sizeof text, NULL, &deadline), ETIMEDOUT);
}

static void Exchange(const struct sigevent* event) {
  CHECK(mq_notify(queue, event) == 0);
  ExpectExit(Spawn(SendAll), 0);
  Await(&announced);
  ReceiveAll();
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  struct mq_attr attributes = {.mq_maxmsg = kRounds, .mq_msgsize = kMessageSize};
  queue = mq_open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600, &attributes);
  if (queue == -1 && errno == ENOSYS) Skip("the kernel has no POSIX message queues");
  CHECK(queue != -1 && mq_unlink(argv[1]) == 0);
  CHECK(sem_init(&announced, 0, 0) == 0);
  Handle(SIGUSR1, AnnounceFromHandler, 0);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  if (strcmp(argv[2], "thread") == 0) {
    event = (struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = Announce};
  }
  event.sigev_value.sival_ptr = &announced;
  for (int round = 0; round < kRounds; ++round) Exchange(&event);
  CHECK(mq_close(queue) == 0);
  return 0;
}
