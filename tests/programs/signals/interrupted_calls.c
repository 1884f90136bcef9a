// A handler makes a blocking call fail with EINTR, or restart under SA_RESTART if it can.
#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

long Read(int fd, char* buffer, size_t size);
extern const char kReadSite[];
__asm__(
    ".pushsection .text\n"
    "Read: xor %eax, %eax\n"
    "kReadSite: syscall\n"
    "ret\n"
    ".popsection");

static struct Pipe channel;
static volatile sig_atomic_t ticks_at_site;
static volatile sig_atomic_t ticks_after_site;

// musl's cancellation relies on a handler seeing these addresses.
HANDLER(Tick) {
  const greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  const char* at = (const char*)registers[REG_RIP];
  if (at == kReadSite + 2 && registers[REG_RAX] == -EINTR) ++ticks_after_site;
  if (at == kReadSite && registers[REG_RAX] == SYS_read && ++ticks_at_site == 3) {
    SendByte(channel.writer);
  }
}

HANDLER(CountInterruptions) {
  const greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if ((const char*)registers[REG_RIP] == kReadSite + 2) ++ticks_after_site;
}

static void ReadFails(void) {
  char byte = 0;
  ticks_after_site = 0;
  CHECK(Read(channel.reader, &byte, 1) == -EINTR && ticks_after_site > 0);
  Say("read fails with EINTR");
}

static void ReadRestarts(void) {
  char byte = 0;
  ticks_at_site = ticks_after_site = 0;
  CHECK(Read(channel.reader, &byte, 1) == 1 && byte == 'x' && ticks_after_site == 0);
  Say("read restarts");
}

static void WaitsNeverRestart(void) {
  const struct timespec hour = {3600, 0};
  struct timespec left = {0, 0};
  CHECK_FAILS(nanosleep(&hour, &left), EINTR);
  CHECK(left.tv_sec > 0 && left.tv_sec <= hour.tv_sec);
  CompareBetweenVariants(&left, sizeof left);
  CHECK_FAILS(poll(NULL, 0, -1), EINTR);
  CHECK_FAILS(pause(), EINTR);
  Say("nanosleep, poll and pause fail with EINTR");
}

int main(void) {
  channel = MakePipe(0);
  Handle(SIGALRM, CountInterruptions, 0);
  StartTicking(ITIMER_REAL);
  for (int round = 0; round < kRounds; ++round) ReadFails();
  Handle(SIGALRM, Tick, SA_RESTART);
  for (int round = 0; round < kRounds; ++round) ReadRestarts();
  for (int round = 0; round < kRounds; ++round) WaitsNeverRestart();
  StopTicking(ITIMER_REAL);
  return 0;
}
