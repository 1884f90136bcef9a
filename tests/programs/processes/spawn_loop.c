// Starts and reaps many children in the way that its argument names, then waits for the end of its
// input, so that a test can look at what they left behind.
#include <linux/sched.h>
#include <spawn.h>
#include <sys/syscall.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

enum { kChildren = 40, kStatus = 7 };

static char* const kExit[] = {"sh", "-c", "exit 7", NULL};

static pid_t ByFork(void) {
  const pid_t child = Fork();
  if (child == 0) _exit(kStatus);
  return child;
}

static pid_t ByVfork(void) {
  static volatile pid_t written_by_child;
  static int count;
  const int executes = ++count % 2;
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions): it is what is under test.
  if (child == 0) {
    written_by_child = getpid();
    if (executes) execv("/bin/sh", kExit);
    _exit(executes ? 1 : kStatus);
  }
  CHECK(child > 0 && written_by_child == child);
  return child;
}

static pid_t ByPosixSpawn(void) {
  pid_t child = 0;
  // glibc hands this error back through memory that it shares with the child.
  CHECK(posix_spawn(&child, "missing", NULL, NULL, kExit, environ) == ENOENT);
  posix_spawn_file_actions_t actions;
  CHECK(posix_spawn_file_actions_init(&actions) == 0);
  CHECK(posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0) == 0);
  CHECK(posix_spawn(&child, "/bin/sh", &actions, NULL, kExit, environ) == 0);
  CHECK(posix_spawn_file_actions_destroy(&actions) == 0);
  return child;
}

static pid_t ByClone3(void) {
  pid_t in_parent = 0;
  pid_t in_child = 0;
  struct clone_args arguments = {.flags = CLONE_PARENT_SETTID | CLONE_CHILD_SETTID,
                                 .parent_tid = (unsigned long)&in_parent,
                                 .child_tid = (unsigned long)&in_child,
                                 .exit_signal = SIGCHLD};
  const pid_t child = syscall(SYS_clone3, &arguments, sizeof arguments);
  if (child == 0) _exit(in_child == getpid() ? kStatus : 1);
  if (child < 0 && errno == ENOSYS) Skip("clone3 is not available");
  CHECK(child > 0 && in_parent == child);
  return child;
}

static pid_t Start(const char* way) {
  if (strcmp(way, "fork") == 0) return ByFork();
  if (strcmp(way, "vfork") == 0) return ByVfork();
  if (strcmp(way, "posix_spawn") == 0) return ByPosixSpawn();
  CHECK(strcmp(way, "clone3") == 0);
  return ByClone3();
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  for (int i = 0; i < kChildren; ++i) ExpectExit(Start(argv[1]), kStatus);
  CHECK_FAILS(waitpid(-1, NULL, __WALL), ECHILD);
  Say("reaped all");
  AwaitEnd(STDIN_FILENO);
  return 0;
}
