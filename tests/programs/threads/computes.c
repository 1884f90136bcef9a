// Computes without calls until it is told to stop, and has mvx compare how far it has got. So each
// variant has to be pre-empted at the very same point.
//
// Usage: computes thread|signal|process|worker ROUNDS [KIND]
// The first word says who stops it. A worker is a child that drops root and then has a thread.
#include <signal.h>
#include <sys/time.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/threads.h"

enum { kLargeSize = 24 << 20, kNobody = 65534 };

static struct {
  volatile int stop;
  volatile long counter;
  sem_t started;
  sem_t stopped;
}* shared;
static char* large;
static void* code;

static uint64_t CountInRegister(void) {
  uint64_t count = 0;
  while (!shared->stop) ++count;
  return count;
}

static uint64_t DrawRandomNumbers(void) {
  uint64_t state = 1;
  while (!shared->stop) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
  }
  return state;
}

static uint64_t CountInMemory(void) {
  while (!shared->stop) __asm__ volatile("incq %0" : "+m"(shared->counter));
  return shared->counter;
}

static uint64_t CountInVectorRegister(void) {
  double count = 0;
  while (!shared->stop) count += 1;
  return (uint64_t)count;
}

static uint64_t CountPauses(void) {
  uint64_t count = 0;
  for (; !shared->stop; ++count) __builtin_ia32_pause();
  return count;
}

// Each round has the same registers, and its counter is two pointers away from a global.
static volatile long** volatile far_counter;
__attribute__((noinline)) static void CountRound(void) {
  ++**far_counter;
  __asm__ volatile("xor %%eax, %%eax; xor %%edx, %%edx" : : : "rax", "rdx", "cc", "memory");
}

static uint64_t CountRounds(void) {
  for (;; CountRound()) {
    for (long step = 0; step < 100000; ++step) {
      if (shared->stop) return **far_counter << 20 | step;
    }
  }
}

// The same, while registers and memory hold values that differ between variants in every bit.
static uint64_t CountRoundsAmongHashes(void) {
  static volatile uint64_t stored[1024];
  uint64_t hash = (uintptr_t)stored;
  for (;; CountRound()) {
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    stored[512] = hash;
    for (long step = 0; step < 100000; ++step) {
      __asm__ volatile("" : "+r"(hash));
      if (shared->stop) return **far_counter << 20 | step;
    }
  }
}

static uint64_t FillTable(void) {
  static volatile unsigned table[1 << 16];
  unsigned step = 0;
  for (unsigned state = 1; !shared->stop; ++step) {
    state = state * 1664525 + 1013904223;
    table[state >> 16] += step;
  }
  return (uint64_t)step << 32 | table[0];
}

static uint64_t Allocate(void) {
  void* blocks[64] = {0};
  unsigned step = 0;
  for (; !shared->stop; ++step) {
    free(blocks[step * 7 % 64]);
    blocks[step * 7 % 64] = malloc(16 + step % 500);
  }
  for (size_t i = 0; i < COUNT_OF(blocks); ++i) free(blocks[i]);
  return step;
}

static uint64_t TakeLocks(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  uint64_t count = 0;
  for (; !shared->stop; ++count) {
    Lock(&mutex);
    Unlock(&mutex);
  }
  return count;
}

static int CompareUnlessStopped(const void* one, const void* other) {
  shared->counter += !shared->stop;
  return *(const int*)one - *(const int*)other;
}

static uint64_t Sort(void) {
  while (!shared->stop) {
    int numbers[200];
    for (size_t i = 0; i < COUNT_OF(numbers); ++i) numbers[i] = (int)(i * 7919 % 211);
    qsort(numbers, COUNT_OF(numbers), sizeof *numbers, CompareUnlessStopped);
  }
  return shared->counter;
}

// Whoever stops it marks bytes all over the buffer, and the fill overwrites those that lie ahead.
static uint64_t RepeatStores(void) {
  while (!shared->stop) {
    char* to = large;
    size_t count = kLargeSize;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
  }
  uint64_t marks = 0;
  for (size_t at = 0; at < kLargeSize; at += kPageSize) marks += large[at];
  return marks;
}

// The code is written just before it runs, and it stores to its own page now and then.
static uint64_t RunGeneratedCode(void) {
  static const unsigned char kLoop[] = {
      0x31, 0xc0,                           // xor %eax, %eax
      0x48, 0xff, 0xc0,                     // 1: inc %rax
      0xa9, 0xff, 0xff, 0x0f, 0x00,         // test $0xfffff, %eax
      0x75, 0x06,                           // jne 2f
      0x89, 0x05, 0x00, 0x01, 0x00, 0x00,   // mov %eax, 256(%rip)
      0x83, 0x3f, 0x00, 0x74, 0xeb, 0xc3};  // 2: cmpl $0, (%rdi); je 1b; ret
  memset(code, 0xcc, kPageSize);
  __asm__ volatile("" : : : "memory");
  memcpy(code, kLoop, sizeof kLoop);
  return ((uint64_t (*)(volatile int*))code)(&shared->stop);
}

// Each instruction is shorter than a jump, and the loop is entered in its middle.
static uint64_t JumpIntoShortLoop(void) {
  uint64_t count = 0;
  __asm__ volatile(
      "0: mov $200000, %%ecx; jmp 2f\n"
      "1: inc %0\n"
      "2: cmpl $0, (%1); jne 3f; dec %%ecx; jne 1b; jmp 0b\n"
      "3:"
      : "+a"(count)
      : "D"(&shared->stop)
      : "rcx", "cc", "memory");
  return count;
}

static const struct Kind {
  const char* name;
  uint64_t (*compute)(void);
} kKinds[] = {
    {"register", CountInRegister},
    {"random", DrawRandomNumbers},
    {"memory", CountInMemory},
    {"vector", CountInVectorRegister},
    {"pause", CountPauses},
    {"rounds", CountRounds},
    {"hashes", CountRoundsAmongHashes},
    {"table", FillTable},
    {"allocate", Allocate},
    {"sort", Sort},
    {"repeat", RepeatStores},
    {"generated", RunGeneratedCode},
    {"short", JumpIntoShortLoop},
    {"locks", TakeLocks},
};

// Marking can take long enough to be pre-empted, where another build could not follow.
static bool marks_buffer = true;

static void Stop(__attribute__((unused)) int signal) {
  for (size_t at = 0; marks_buffer && at < kLargeSize; at += kPageSize) large[at] = 1;
  shared->stop = 1;
}

THREAD(StopEachRound) {
  for (long left = (long)argument; left > 0; --left) {
    Await(&shared->started);
    usleep(1000);
    Stop(0);
    Await(&shared->stopped);
  }
  return NULL;
}

static void Compute(const char* stopper, long rounds, const struct Kind* kinds, long kind_count) {
  void* total = (void*)(rounds * kind_count);
  const bool by_signal = strcmp(stopper, "signal") == 0;
  const bool by_process = strcmp(stopper, "process") == 0;
  const pid_t child = by_process ? Fork() : -1;
  if (child == 0) _exit(StopEachRound(total) != NULL);
  const pthread_t thread = by_signal || by_process ? 0 : Start(StopEachRound, total);
  CHECK(!by_signal || signal(SIGALRM, Stop) != SIG_ERR);
  for (long round = 0; round < (long)total; ++round) {
    shared->stop = 0;
    if (by_signal) CHECK(ualarm(2000, 0) == 0);
    if (!by_signal) Post(&shared->started);
    const uint64_t result = kinds[round / rounds].compute();
    CompareBetweenVariants(&result, sizeof result);
    if (!by_signal) Post(&shared->stopped);
    if ((round + 1) % rounds == 0) Say("%s", kinds[round / rounds].name);
  }
  if (by_process) ExpectExit(child, 0);
  if (thread != 0) Join(thread);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  if (strcmp(argv[1], "worker") == 0) {
    const pid_t worker = Fork();
    if (worker != 0) return WaitFor(worker, 0) != 0;
    CHECK(getuid() != 0 || (setgid(kNobody) == 0 && setuid(kNobody) == 0));
  }
  const int sharing = MAP_ANONYMOUS | (strcmp(argv[1], "process") == 0 ? MAP_SHARED : MAP_PRIVATE);
  large = mmap(NULL, kLargeSize + kPageSize, PROT_READ | PROT_WRITE, sharing, -1, 0);
  CHECK(large != MAP_FAILED);
  shared = (void*)(large + kLargeSize);
  CHECK(sem_init(&shared->started, 1, 0) == 0 && sem_init(&shared->stopped, 1, 0) == 0);
  code = MapAnonymous(kPageSize, PROT_READ | PROT_WRITE | PROT_EXEC);
  far_counter = (volatile long**)MapAnonymous(kPageSize, PROT_READ | PROT_WRITE);
  *far_counter = (long*)MapAnonymous(kPageSize, PROT_READ | PROT_WRITE);

  const long rounds = strtol(argv[2], NULL, 10);
  if (argc > 3) {
    const struct Kind* kind = NAMED(kKinds, argv[3]);
    marks_buffer = kind->compute != TakeLocks;
    Compute(argv[1], rounds, kind, 1);
  } else {
    Compute(argv[1], rounds, kKinds, COUNT_OF(kKinds));
  }
  return 0;
}
