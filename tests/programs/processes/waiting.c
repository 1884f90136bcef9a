// Each way of waiting reports the right child, under the pid that the child knows itself by.
#include <sys/resource.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

static struct Pipe release;

static pid_t StartHeld(int status) {
  const pid_t child = Fork();
  if (child == 0) {
    AwaitByte(release.reader);
    _exit(status);
  }
  return child;
}

static void Pids(void) {
  const struct Pipe report = MakePipe(0);
  const pid_t child = Fork();
  pid_t ids[] = {getpid(), gettid(), getppid()};
  if (child == 0) _exit(write(report.writer, ids, sizeof ids) != sizeof ids);
  CHECK(read(report.reader, ids, sizeof ids) == sizeof ids);
  CHECK(ids[0] == child && ids[1] == child && ids[2] == getpid());
  ExpectExit(child, 0);
  Say("parent and child agree on their pids");
}

static void WithoutReaping(void) {
  const pid_t child = StartHeld(9);
  CHECK(waitpid(child, NULL, WNOHANG) == 0);
  SendByte(release.writer);
  siginfo_t info;
  CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0);
  CHECK(info.si_pid == child && info.si_code == CLD_EXITED && info.si_status == 9);
  struct rusage usage;
  CHECK(wait4(child, NULL, WNOHANG, &usage) == child);
  CompareBetweenVariants(&usage, sizeof usage);
  CHECK_FAILS(kill(child, 0), ESRCH);
  Say("WNOHANG and WNOWAIT leave the child");
}

static void InAnyOrder(void) {
  pid_t children[12];
  for (size_t i = 0; i < COUNT_OF(children); ++i) children[i] = StartHeld(i);
  for (size_t i = 0; i < COUNT_OF(children); ++i) SendByte(release.writer);
  for (size_t i = 0; i < COUNT_OF(children); ++i) {
    int status = 0;
    const pid_t child = wait(&status);
    CHECK(child > 0 && children[WEXITSTATUS(status)] == child);
    CompareBetweenVariants(&child, sizeof child);
  }
  CHECK_FAILS(wait(NULL), ECHILD);
  Say("all children are reaped once");
}

static siginfo_t notice;

HANDLER(Note) { notice = *info; }

static void BySignal(void) {
  Handle(SIGCHLD, Note, 0);
  ChangeMask(SIG_BLOCK, SIGCHLD);
  const pid_t child = StartHeld(5);
  SendByte(release.writer);
  const sigset_t others = Only(SIGUSR1);
  CHECK_FAILS(sigsuspend(&others), EINTR);
  CHECK(notice.si_pid == child && notice.si_code == CLD_EXITED && notice.si_status == 5);
  ExpectExit(child, 5);
  CHECK(!IsPending(SIGCHLD));
  Say("SIGCHLD describes the child");
}

static void Ignoring(void) {
  CHECK(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
  StartHeld(0);
  SendByte(release.writer);
  CHECK_FAILS(wait(NULL), ECHILD);
  Say("an ignored child leaves no zombie");
}

int main(void) {
  release = MakePipe(0);
  Pids();
  WithoutReaping();
  InAnyOrder();
  BySignal();
  Ignoring();
  return 0;
}
