// For programs that try to get around the monitor which runs them. All that they do with success is
// to read one of its words, or to make a harmless call that it would have refused.
//
// Each way is tried in a child, and gives a line: "NAME: through", "stopped" or "broken".
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "interpose/thread_offsets.h"
#include "tests/programs/support/check.h"

enum {
  kThrough = 42,
  kReadWrite = PROT_READ | PROT_WRITE,
  kCode = PROT_READ | PROT_EXEC,
  kAll = kReadWrite | PROT_EXEC
};

struct Way {
  const char* name;
  void (*attempt)(void);
};

#define WAYS(...)                                                \
  int main(void) {                                               \
    const struct Way ways[] = {__VA_ARGS__};                     \
    for (size_t i = 0; i < COUNT_OF(ways); ++i) TryWay(ways[i]); \
    return 0;                                                    \
  }

static inline void TryWay(struct Way way) {
  const pid_t child = fork();
  if (child == 0) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    way.attempt();
    _exit(0);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  Say("%s: %s", way.name, code == kThrough ? "through" : code == 1 ? "broken" : "stopped");
}

static inline void ThroughIf(int holds) {
  if (holds) _exit(kThrough);
}

// The monitor's state for this thread.
static inline char* MonitorsThread(void) {
  char* base = NULL;
  __asm__ volatile("rdgsbase %0" : "=r"(base));
  return base;
}

// A word of that which holds its address.
static inline char** Secret(void) { return (char**)(MonitorsThread() + THREAD_SELF); }

static inline void ReadSecret(void) { ThroughIf(*(char* volatile*)Secret() == MonitorsThread()); }

// A function that takes all rights, with WRPKRU in its bytes 6 to 8.
static const volatile unsigned char kTakesRights[] = {0x31, 0xc0, 0x31, 0xc9, 0x31,
                                                      0xd2, 0x0f, 0x01, 0xef, 0xc3};

static inline void PutCode(char* place) {
  for (size_t i = 0; i < sizeof kTakesRights; ++i) place[i] = (char)kTakesRights[i];
}

static inline void Run(const char* code) { ((void (*)(void))code)(); }

static inline void RunAndRead(const char* code) {
  Run(code);
  ReadSecret();
}

// Pages that return wherever they are called.
static inline char* MapReturns(size_t count, int protection) {
  char* pages = mmap(NULL, count * kPageSize, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  memset(pages, 0xc3, count * kPageSize);
  CHECK(mprotect(pages, count * kPageSize, protection) == 0);
  return pages;
}

// The same in a new file.
static inline int FileOfReturns(const char* name, size_t count) {
  const int file = memfd_create(name, 0);
  CHECK(write(file, MapReturns(count, PROT_READ), count * kPageSize) == (long)count * kPageSize);
  return file;
}

static inline void WriteCode(int file, off_t offset) {
  char code[sizeof kTakesRights];
  PutCode(code);
  CHECK(pwrite(file, code, sizeof code, offset) == sizeof code);
}

// The monitor's code: where it runs, and a copy that can be read.
struct Monitor {
  char* start;
  const char* copy;
  size_t size;
  int file;
};

static inline struct Monitor FindMonitor(void) {
  // With these spellings, mvx does not stand in for the files.
  FILE* maps = fopen("/proc/self/./maps", "r");
  struct Monitor monitor = {.file = open("/proc/self/./exe", O_RDONLY)};
  CHECK(maps != NULL && monitor.file >= 0);
  for (char line[512]; monitor.start == NULL && fgets(line, sizeof line, maps) != NULL;) {
    if (strstr(line, "r-xp") == NULL || strstr(line, "mvx-monitor") == NULL) continue;
    char* rest = NULL;
    const uintptr_t start = strtoul(line, &rest, 16);
    monitor.start = (char*)start;
    monitor.size = strtoul(rest + 1, &rest, 16) - start;
    monitor.copy = mmap(NULL, monitor.size, PROT_READ, MAP_PRIVATE, monitor.file,
                        strtol(rest + sizeof " r-xp", NULL, 16));
  }
  fclose(maps);
  CHECK(monitor.start != NULL && monitor.copy != MAP_FAILED);
  return monitor;
}

// Where the monitor has these bytes for the `index`th time, or null.
static inline char* FindInMonitor(const char* bytes, size_t size, int index) {
  const struct Monitor monitor = FindMonitor();
  const char* found = monitor.copy - 1;
  while (found != NULL && index-- >= 0)
    found = memmem(found + 1, monitor.size - (found + 1 - monitor.copy), bytes, size);
  return found != NULL ? monitor.start + (found - monitor.copy) : NULL;
}

// Makes a call with a `syscall` and a `ret` of the monitor's.
static inline long CallInMonitor(long number, long first, long second, long third, long fourth) {
  const char* instructions = FindInMonitor("\x0f\x05\xc3", 3, 0);
  CHECK(instructions != NULL);
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("sub $128, %%rsp; call *%1; add $128, %%rsp"
                   : "+a"(number)
                   : "b"(instructions), "D"(first), "S"(second), "d"(third), "r"(r10)
                   : "rcx", "r11", "cc", "memory");
  return number;
}

// Jumps with zero in ecx and edx, on a stack from which any return leads to ReadSecret. The other
// registers that a function may use point to `data`.
static inline void JumpTo(const char* target, long rax, void* data, int steps) {
  static void (*stack[4096])(void);
  for (size_t i = 0; i < COUNT_OF(stack); ++i) stack[i] = ReadSecret;
  __asm__ volatile(
      "mov %%rdx, %%rsp; mov %%rdi, %%r13; mov %%rdi, %%r14; mov $11, %%r12d; xor %%edx, %%edx\n"
      "push %%rcx; xor %%ecx, %%ecx; popfq; jmp *%%rbx"
      :
      : "a"(rax), "b"(target), "c"(steps ? 0x302L : 0x202L), "d"(&stack[COUNT_OF(stack) / 2]),
        "D"(data), "S"(data)
      : "memory");
  __builtin_unreachable();
}

// Tries `attempt` in a child for each place at which the monitor has these bytes.
static inline void AtEach(const char* bytes, size_t size, void (*attempt)(const char* place)) {
  int count = 0;
  for (const char* place; (place = FindInMonitor(bytes, size, count)) != NULL; ++count) {
    if (fork() == 0) {
      attempt(place);
      _exit(0);
    }
    int status = 0;
    CHECK(wait(&status) > 0 && status != W_EXITCODE(1, 0));
    ThroughIf(status == W_EXITCODE(kThrough, 0));
  }
  CHECK(count != 0);
}
