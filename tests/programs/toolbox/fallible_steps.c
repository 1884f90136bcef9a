// Takes a step for each argument, and says how each call went: "ok" or the name of its error.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/check.h"

static void Tell(long result) { Say("%s", result >= 0 ? "ok" : strerrorname_np(errno)); }

static void Chdir(void) { Tell(chdir(".")); }
static void Mkdir(void) { Tell(mkdir("made", 0755)); }
static void Socket(void) { Tell(socket(AF_UNIX, SOCK_STREAM, 0)); }
static void Getppid(void) { Tell(syscall(SYS_getppid)); }

static void Clock(void) {
  struct timespec now;
  Tell(clock_gettime(CLOCK_MONOTONIC, &now));
}

static void ClockCall(void) {
  struct timespec now;
  Tell(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now));
}

// The dynamic linker has used up some occurrences, so this goes on until one fails.
static void Close(void) {
  int copy = -1;
  do CHECK((copy = dup(STDOUT_FILENO)) >= 0);
  while (close(copy) == 0);
  Tell(-1);
  CHECK_FAILS(fcntl(copy, F_GETFD), EBADF);
  CHECK(dup(STDOUT_FILENO) == copy);
}

static void Brk(void) {
  const long end = syscall(SYS_brk, 0);
  CHECK(end > 0);
  Say("%s", syscall(SYS_brk, end + kPageSize) == end ? "unmoved" : "moved");
}

// Only the new build notices a failure.
static void Careless(void) { Say("%s", chdir(".") != 0 && IsBuild("new") ? "failed" : "worked"); }

static void Wait(void) {
  char byte = 0;
  Say("waiting");
  CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
}

static void* ThreadMain(void* unused) {
  Chdir();
  return unused;
}

static void ChdirInThread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, ThreadMain, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void ChdirInChild(void) {
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    Chdir();
    _exit(0);
  }
  CHECK(waitpid(child, NULL, 0) == child);
}

static const struct {
  const char* name;
  void (*take)(void);
} kSteps[] = {{"chdir", Chdir},          {"mkdir", Mkdir},
              {"socket", Socket},        {"getppid", Getppid},
              {"clock", Clock},          {"clock-call", ClockCall},
              {"close", Close},          {"brk", Brk},
              {"careless", Careless},    {"wait", Wait},
              {"thread", ChdirInThread}, {"child", ChdirInChild}};

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "exec") == 0) {
      argv[i] = argv[0];
      CHECK(execv(argv[i], argv + i) == 0);
    }
    NAMED(kSteps, argv[i])->take();
  }
}
