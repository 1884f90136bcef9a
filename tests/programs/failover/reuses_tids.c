// Makes threads whose tids have been in use before a promotion. It has to be in a pid namespace of
// its own, in which it winds the next pid back.
#include "tests/programs/support/io.h"
#include "tests/programs/support/threads.h"

THREAD(AwaitInput) {
  AwaitByte(STDIN_FILENO);
  return NULL;
}

// glibc makes a thread's clock from the tid that clone has stored.
THREAD(CheckOwnTid) {
  clockid_t clock = 0;
  CHECK(pthread_getcpuclockid(pthread_self(), &clock) == 0);
  CHECK(~(clock >> 3) == ThreadId());
  return NULL;
}

int main(void) {
  const pthread_t early = Start(AwaitInput, NULL);
  Say("ready");
  Join(early);
  const int file = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
  CHECK(write(file, "1", 1) == 1);
  for (int i = 0; i < 100; ++i) Join(Start(CheckOwnTid, NULL));
  Say("done");
}
