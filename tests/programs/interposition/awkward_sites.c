// Rewriting a site leaves the code around it meaning what it did.
#include <sys/syscall.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

typedef long Reader(int fd, char* buffer, size_t size);

long CallAfterFalseMov(long number, long* immediate);
long CallThenAddOne(void);
long AddOneAfterSite(long value);
Reader YieldThenReadA, ReadOnlyA, YieldThenReadB, ReadOnlyB;
long CounterTwiceThenCall(void);
long CallThenCounter(void);
long CallWithoutStack(char* stack_pointer);
long CallAcrossCacheLines(void);
long CallAcrossPages(void);

static void FalseMov(void) {
  for (int round = 0; round < kRounds; ++round) {
    long immediate = 0;
    CHECK(CallAfterFalseMov(SYS_getppid, &immediate) == getppid());
    CHECK(immediate == 0x00000027b8000000);
  }
  Say("bytes that only look like a mov are left alone");
}

static void JumpPastSite(void) {
  for (int round = 0; round < kRounds; ++round) {
    CHECK(AddOneAfterSite(41) == 42);
    CHECK(CallThenAddOne() == getpid() + 1);
  }
  Say("a jump to just after a site works");
}

static void ExpectReads(Reader* reader) {
  const struct Pipe channel = MakePipe(0);
  CHECK(write(channel.writer, "abcdefgh", 8) == 8);
  for (int round = 0; round < kRounds; ++round) {
    char byte = 0;
    CHECK(reader(channel.reader, &byte, 1) == 1 && byte == 'a' + round);
  }
}

static void AdjacentSites(void) {
  ExpectReads(YieldThenReadA);
  ExpectReads(ReadOnlyA);
  ExpectReads(ReadOnlyB);
  ExpectReads(YieldThenReadB);
  ExpectCodeReturns(CounterTwiceThenCall, getpid());
  for (int round = 0; round < kRounds; ++round) {
    const long counter = CallThenCounter();
    CompareBetweenVariants(&counter, sizeof counter);
  }
  Say("two sites in a row work");
}

// A goroutine's stack may have no room at all below the stack pointer.
static void NoStack(void) {
  char* unusable = MapAnonymous(2 * kPageSize, PROT_NONE) + kPageSize;
  for (int round = 0; round < kRounds; ++round) CHECK(CallWithoutStack(unusable) == getpid());
  Say("a call needs no stack");
}

int main(void) {
  FalseMov();
  JumpPastSite();
  AdjacentSites();
  NoStack();
  ExpectCodeReturns(CallAcrossCacheLines, getpid());
  ExpectCodeReturns(CallAcrossPages, getpid());
  Say("a site may straddle cache lines and pages");
  return 0;
}
