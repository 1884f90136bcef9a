// Holds all kinds of state that a seeded follower must get, and uses it for each line of input:
//
//   check      uses all of it, and prints what it has counted so far
//   leak       prints a pointer that it made at its start
//   unaligned  follows a pointer in a packed structure
//   tagged     follows one with a tag
//   at HEX     prints the byte at an address
//   spin       has a thread compute without any call, and stop at the next check
//   nap        sleeps for a second, and says whether it was woken early
//   flood      writes 1 MiB in one call
//   fill       maps 6 GiB, and makes a table of pairs of numbers that look like addresses
//   sum        prints a hash of that table
//   grow       uses 128 MiB more, so that seeding takes a while
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/support/check.h"

enum { kWorkers = 3, kBlocks = 40, kLargeFile = 1 << 20 };

struct Shared {
  long* own_count;  // It points into the same mapping.
  long count;
};

struct Link {
  int requests[2];
  int answers[2];
};

static struct Shared* shared[3];  // Anonymous, of a file, and of System V.
static struct Link links[kWorkers + 1];
static int pointer_pipe[2];
static long* counter;
static char* untouched;
static long* special_pages;
static void* blocks[kBlocks];
static jmp_buf top;
static atomic_int spins;
static __thread long* threads_count;
static struct __attribute__((packed, aligned(8))) {
  char flag;
  long* pointer;
} packed;
static uintptr_t tagged;

static void CountInShared(void) {
  for (size_t i = 0; i < COUNT_OF(shared); ++i)
    ++*(i == 1 ? &shared[i]->count : shared[i]->own_count);
}

static void* Serve(void* given) {
  const struct Link* link = given;
  threads_count = calloc(1, sizeof *threads_count);
  for (char request; read(link->requests[0], &request, 1) == 1;) {
    if (request == 's') {
      while (spins) continue;
      continue;
    }
    CountInShared();
    ++*threads_count;
    CHECK(write(link->answers[1], threads_count, sizeof(long)) == sizeof(long));
  }
  return NULL;
}

static void* Map(size_t size, int flags, int file) {
  void* memory =
      mmap(NULL, size, PROT_READ | PROT_WRITE, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static void OnSignal(int signal) { *counter += signal == SIGUSR1; }
static void SayGoodbye(void) { Say("goodbye"); }

static void SetUp(void) {
  counter = calloc(1, sizeof *counter);
  untouched = Map(kPageSize, MAP_PRIVATE, -1);
  packed.pointer = counter;
  tagged = (uintptr_t)counter | (uintptr_t)0xbeef << 48;
  for (int i = 0; i < kBlocks; ++i) blocks[i] = malloc(48);
  for (int i = 0; i < kBlocks; ++i) free(blocks[i]);
  CHECK(atexit(SayGoodbye) == 0);

  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = OnSignal, .sa_flags = SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);

  const int file = open("mapped", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(ftruncate(file, kLargeFile) == 0);
  const int segment = shmget(IPC_PRIVATE, kPageSize, 0600);
  shared[0] = Map(kPageSize, MAP_SHARED, -1);
  shared[1] = Map(kLargeFile, MAP_SHARED, file);
  shared[2] = shmat(segment, NULL, 0);
  CHECK(shmctl(segment, IPC_RMID, NULL) == 0 && close(file) == 0);
  shared[0]->own_count = &shared[0]->count;
  shared[2]->own_count = &shared[2]->count;

  special_pages = Map(3 * (size_t)kPageSize, MAP_PRIVATE, -1);
  CHECK(madvise(special_pages, kPageSize, MADV_WIPEONFORK) == 0);
  CHECK(madvise(special_pages + 512, kPageSize, MADV_DONTFORK) == 0);

  CHECK(pipe(pointer_pipe) == 0 && write(pointer_pipe[1], &counter, sizeof counter) > 0);
  for (int i = 0; i <= kWorkers; ++i)
    CHECK(pipe(links[i].requests) == 0 && pipe(links[i].answers) == 0);
  if (fork() == 0) {
    close(links[kWorkers].requests[1]);
    Serve(&links[kWorkers]);
    _exit(0);
  }
  for (int i = 0; i < kWorkers; ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, Serve, &links[i]) == 0);
  }
}

static long CountInSpecialPages(void) {
  CHECK(mprotect(special_pages + 1024, kPageSize, PROT_READ | PROT_WRITE) == 0);
  const long sum = ++special_pages[0] + ++special_pages[512] + ++special_pages[1024];
  CHECK(mprotect(special_pages + 1024, kPageSize, PROT_NONE) == 0);
  const pid_t child = fork();
  if (child == 0) _exit((int)special_pages[0]);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  return sum;
}

static void Check(void) {
  spins = 0;
  long sum = CountInSpecialPages();
  for (int i = 0; i <= kWorkers; ++i) {
    long count = 0;
    CHECK(write(links[i].requests[1], "c", 1) == 1 &&
          read(links[i].answers[0], &count, sizeof count) > 0);
    sum += count;
  }
  for (int i = 0; i < kBlocks; ++i) blocks[i] = memset(malloc(48), i, 48);
  for (int i = 0; i < kBlocks; ++i) free(blocks[i]);
  long* piped = NULL;
  CHECK(read(pointer_pipe[0], &piped, sizeof piped) > 0 &&
        write(pointer_pipe[1], &piped, sizeof piped) > 0);
  CHECK(raise(SIGUSR1) == 0);
  Say("%ld %ld %ld %ld %ld", *piped, sum, shared[0]->count, shared[1]->count, shared[2]->count);
  longjmp(top, 1);
}

static void Nap(void) {
  struct timespec before;
  struct timespec after;
  clock_gettime(CLOCK_MONOTONIC, &before);
  Say("napping");
  const int result = nanosleep(&(struct timespec){1, 0}, NULL);
  clock_gettime(CLOCK_MONOTONIC, &after);
  const long passed = (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec;
  Say("%s", result == 0 && passed >= 1000000000 ? "slept" : "woken");
}

static void Flood(void) {
  static char text[1 << 20];
  for (size_t i = 0; i < sizeof text; ++i) text[i] = (char)('a' + i % 23);
  text[sizeof text - 1] = '\n';
  CHECK(write(STDOUT_FILENO, text, sizeof text) == sizeof text);
}

static uint64_t numbers[0x8000][4];

static void Fill(void) {
  for (int i = 0; i < 96; ++i)
    CHECK(mmap(NULL, 64 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  const uint32_t lows[] = {0, 1, 0x180b02, UINT32_MAX};
  for (uint64_t high = 0; high < COUNT_OF(numbers); ++high) {
    for (size_t i = 0; i < COUNT_OF(lows); ++i) numbers[high][i] = high << 32 | lows[i];
  }
  Say("filled");
}

static void Sum(void) {
  uint64_t hash = 0;
  for (size_t high = 0; high < COUNT_OF(numbers); ++high) {
    for (size_t i = 0; i < COUNT_OF(*numbers); ++i) hash = hash * 31 + numbers[high][i];
  }
  Say("hash %lu", hash);
}

static void Grow(void) {
  const size_t size = 128 << 20;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  memset(memory, 1, size);
  Say("grown");
}

int main(void) {
  SetUp();
  Say("ready");
  // The loader's code keeps such an index across its calls.
  const volatile long local = 7;
  const volatile uintptr_t index = (uintptr_t)&local / sizeof local;
  setjmp(top);
  for (char line[64]; fgets(line, sizeof line, stdin) != NULL;) {
    CHECK(*(const volatile long*)(index * sizeof local) == 7);
    if (strcmp(line, "check\n") == 0) Check();
    if (strcmp(line, "leak\n") == 0) Say("%p", (void*)untouched);
    if (strcmp(line, "unaligned\n") == 0) Say("%ld", *packed.pointer);
    if (strcmp(line, "tagged\n") == 0) Say("%ld", *(long*)(tagged << 16 >> 16));
    if (strncmp(line, "at ", 3) == 0) Say("%d", *(char*)strtoul(line + 3, NULL, 16));
    if (strcmp(line, "nap\n") == 0) Nap();
    if (strcmp(line, "flood\n") == 0) Flood();
    if (strcmp(line, "fill\n") == 0) Fill();
    if (strcmp(line, "sum\n") == 0) Sum();
    if (strcmp(line, "grow\n") == 0) Grow();
    if (strcmp(line, "spin\n") != 0) continue;
    spins = 1;
    CHECK(write(links[0].requests[1], "s", 1) == 1);
    Say("spinning");
  }
  close(links[kWorkers].requests[1]);
  CHECK(wait(NULL) > 0);
  return 0;
}
