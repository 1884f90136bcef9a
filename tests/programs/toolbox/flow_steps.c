// Makes calls in the order that its first argument spells, one letter for each step.
// Usage: flow_steps STEPS [PROGRAM ARGUMENT...]
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/support/check.h"

// Each is a site of its own. The name in the comment keeps the compiler from merging them.
#define DEFINE_MKDIR(name)                           \
  __attribute__((noinline)) static void name(void) { \
    long result = SYS_mkdir;                         \
    __asm__ volatile("syscall # " #name              \
                     : "+a"(result)                  \
                     : "D"("made"), "S"(0755)        \
                     : "rcx", "r11", "memory");      \
    CHECK(result == 0);                              \
  }

DEFINE_MKDIR(MakeFolder)
DEFINE_MKDIR(MakeFolderElsewhere)

static char** next_program;
static void (*generated_getppid)(void);
static volatile sig_atomic_t handler_makes_folder;

static void Handle(int signal) {
  (void)signal;
  if (handler_makes_folder) MakeFolder();
  syscall(SYS_getgid);
}

// A signal that needs no call, so that it can come in any state.
static void Trap(int makes_folder) {
  handler_makes_folder = makes_folder;
  __asm__ volatile("int3" ::: "memory");
}

static void GenerateCode(void) {
  static const unsigned char kCode[] = {0xb8, SYS_getppid, 0, 0, 0, 0x0f, 0x05, 0xc3};
  void* page = mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED);
  memcpy(page, kCode, sizeof kCode);
  CHECK(mprotect(page, kPageSize, PROT_READ | PROT_EXEC) == 0);
  generated_getppid = (void (*)(void))page;
}

static void* Run(void* steps);

// pthread_join would call futex in some runs only.
static void RunInThread(char* steps) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, Run, steps) == 0);
  sched_yield();
  do sched_yield();
  while (pthread_tryjoin_np(thread, NULL) != 0);
}

static void RunInChild(char* steps) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    Run(steps);
    _exit(0);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  Say("child: %#x", status);
}

static void* Run(void* steps) {
  struct timespec now;
  char byte = 0;
  for (char* step = steps; *step != '\0'; ++step) {
    switch (*step) {
      case 'p':
        syscall(SYS_getppid);
        break;
      case 'u':
        syscall(SYS_getuid);
        break;
      case 'm':
        MakeFolder();
        break;
      case 'M':
        MakeFolderElsewhere();
        break;
      case 'r':
        CHECK(rmdir("made") == 0);
        break;
      case 'c':
        CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
        break;
      case 'g':
        generated_getppid();
        break;
      case 's':
        Trap(0);
        break;
      case 'S':
        Trap(1);
        break;
      case 'k':
        CHECK(raise(SIGUSR1) == 0);
        break;
      case 'w':
        Say("waiting");
        CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
        break;
      case 'x':
        CHECK(execv(next_program[0], next_program) == 0);
        break;
      // These two leave the remaining steps to the newcomer.
      case 't':
        RunInThread(step + 1);
        return NULL;
      case 'f':
        RunInChild(step + 1);
        return NULL;
      default:
        Fail(__FILE__, __LINE__, step);
    }
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  next_program = argv + 2;
  CHECK(signal(SIGTRAP, Handle) != SIG_ERR && signal(SIGUSR1, Handle) != SIG_ERR);
  GenerateCode();
  Say("begin");
  Run(argv[1]);
  Say("end");
}
