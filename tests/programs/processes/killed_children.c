// A child dies of SIGTERM or SIGKILL whatever it is doing, and its followers go with it.
#include <signal.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void Block(void) { pause(); }
static void Call(void) { getppid(); }
static void Spin(void) { __asm__ volatile(""); }

static void Kill(const char* doing, void (*step)(void), int signal) {
  const struct Pipe started = MakePipe(0);
  const pid_t child = Fork();
  if (child == 0) {
    SendByte(started.writer);
    for (;;) step();
  }
  AwaitByte(started.reader);
  CHECK(kill(child, signal) == 0);
  ExpectDeath(child, signal);
  Say("signal %d ends a child that %s", signal, doing);
}

static void KillAtBirth(int signal) {
  const pid_t child = Spawn(Block);
  CHECK(kill(child, signal) == 0);
  ExpectDeath(child, signal);
  Say("signal %d ends a child that may not have run yet", signal);
}

int main(void) {
  const int signals[] = {SIGTERM, SIGKILL};
  for (size_t i = 0; i < COUNT_OF(signals); ++i) {
    Kill("blocks", Block, signals[i]);
    Kill("makes calls", Call, signals[i]);
    Kill("spins", Spin, signals[i]);
    KillAtBirth(signals[i]);
  }
  return 0;
}
