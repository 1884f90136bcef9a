// Answers each line of its input with the number of lines so far. Some lines make it do more first.
#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/signals.h"

HANDLER(Announce) { Say("signal %d", signal); }

static void Count(void) {}
static void SayPid(void) { Say("%d", getpid()); }
static void Exit(void) { _exit(7); }
static void ExitByBuild(void) { _exit(IsBuild("old") ? 3 : 4); }
static void Segfault(void) { *(volatile char*)Opaque(0) = 1; }

static void SegfaultIfOld(void) {
  if (IsBuild("old")) Segfault();
}

static void AbortIfOld(void) {
  if (IsBuild("old")) abort();
}

// Makes no call, and never repeats its registers, until the file `flag` stops starting with 0.
static void Compute(void) {
  const volatile char* flag = MapShared(CreateFile("flag", 0644, "0"), 1);
  Say("computing");
  for (unsigned long steps = 0; *flag == '0'; ++steps) __asm__ volatile("" : "+r"(steps));
}

static void Work(void) {
  for (long step = 0; step < 10 * 1000 * 1000; ++step) __asm__ volatile("");
}

static const struct {
  const char* name;
  void (*act)(void);
} kRequests[] = {
    {"count", Count},
    {"pid", SayPid},
    {"exit", Exit},
    {"exit-by-build", ExitByBuild},
    {"segfault", Segfault},
    {"abort", abort},
    {"segfault-if-old", SegfaultIfOld},
    {"abort-if-old", AbortIfOld},
    {"compute", Compute},
    {"work", Work},
};

int main(void) {
  Handle(SIGUSR1, Announce, SA_RESTART);
  char line[64];
  for (int count = 1; fgets(line, sizeof line, stdin) != NULL; ++count) {
    line[strcspn(line, "\n")] = '\0';
    NAMED(kRequests, line)->act();
    Say("%d", count);
  }
  return 0;
}
