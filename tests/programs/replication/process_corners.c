// Does the rare thing that the argument names.
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

// Linux keeps the number of the processor in the limit of this segment.
static void SegmentLimit(void) {
  enum { kSelector = 0x7b };
  cpu_set_t allowed;
  CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  for (unsigned processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (!CPU_ISSET(processor, &allowed)) continue;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(processor, &only);
    CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
    unsigned limit = kSelector;
    __asm__ volatile("lsl %0, %0" : "+a"(limit) : : "cc");
    CHECK((limit & 0xfff) == processor);
    register unsigned long high __asm__("r9") = 7;
    unsigned char exists = 0;
    __asm__ volatile("lsl %k2, %k0" : "+r"(high), "=@ccz"(exists) : "c"(kSelector));
    CHECK(exists && high == limit);
    __asm__ volatile("lsl %k2, %k0" : "+r"(high), "=@ccz"(exists) : "c"(0));
    CHECK(!exists && high == limit);
  }
}

static char* MapPages(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static int IsResident(char* page) {
  unsigned char state = 0;
  CHECK(mincore(page, kPageSize, &state) == 0);
  return state & 1;
}

static void MapUnlocked(void) { CHECK(!IsResident(MapPages(kPageSize))); }

static void LockedMemory(void) {
  enum { kUsualLimit = 8 << 20 };
  const struct rlimit limit = {kUsualLimit, kUsualLimit};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
    Skip("the limit on locked memory is lower than usual");
  char* earlier = MapPages(kPageSize);
  CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  CHECK(IsResident(earlier) && IsResident(MapPages(kPageSize)));
  Say("too much: %s", MapPages(kUsualLimit) == MAP_FAILED ? strerror(errno) : "allowed");
  ExpectExit(Spawn(MapUnlocked), 0);
  CHECK(munlockall() == 0);
  MapUnlocked();
}

static int Pause(void* unused) { return pause() + (unused != NULL); }

static void KilledSharer(void) {
  static _Alignas(16) char stack[16 * kPageSize];
  static volatile pid_t tid;
  for (int round = 0; round < kRounds; ++round) {
    tid = 1;
    const pid_t child = clone(Pause, stack + sizeof stack,
                              CLONE_VM | CLONE_CHILD_CLEARTID | SIGCHLD, NULL, NULL, NULL, &tid);
    CHECK(child > 0 && kill(child, SIGKILL) == 0);
    if (round != 0) syscall(SYS_futex, &tid, FUTEX_WAIT, 1, NULL);
    ExpectDeath(child, SIGKILL);
    CHECK(tid == 0);
  }
}

static void Exit(int signal) { _exit(signal); }

static void FaultWithoutStack(void) {
  CHECK(signal(SIGILL, Exit) != SIG_ERR);
  __asm__ volatile("mov $4096, %rsp; ud2");
}

static void CatchOnOtherStack(void) {
  static char memory[1 << 16];
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
  const struct sigaction action = {.sa_handler = Exit, .sa_flags = SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGSEGV, &action, NULL) == 0);
  FaultWithoutStack();
}

static void SignalWithoutStack(void) {
  CHECK(signal(SIGUSR1, Exit) != SIG_ERR);
  __asm__ volatile("mov $4096, %%rsp; syscall; ud2" : : "a"(SYS_kill), "D"(getpid()), "S"(SIGUSR1));
}

static void UnusableStack(void) {
  ExpectDeath(Spawn(FaultWithoutStack), SIGSEGV);
  ExpectDeath(Spawn(SignalWithoutStack), SIGSEGV);
  ExpectExit(Spawn(CatchOnOtherStack), SIGSEGV);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kCorners[] = {{"segment-limit", SegmentLimit},
                  {"locked-memory", LockedMemory},
                  {"killed-sharer", KilledSharer},
                  {"unusable-stack", UnusableStack}};
  CHECK(argc == 2);
  NAMED(kCorners, argv[1])->run();
  Say("finished");
  return 0;
}
