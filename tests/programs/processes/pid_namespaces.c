// Makes pid namespaces, and says what its processes see in them.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void* SayThread(void* unused) {
  Say("thread %ld", syscall(SYS_gettid));
  return unused;
}

static void SayProcess(void) { Say("process %d, child of %d", getpid(), getppid()); }

static void Pause(void) { pause(); }

static void Shell(void) { CHECK(execl("/bin/sh", "sh", "-c", "echo shell $$", NULL) == 0); }

static void BeFirst(void) {
  SayProcess();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, SayThread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  ExpectExit(Spawn(SayProcess), 0);
  ExpectExit(Spawn(Shell), 0);
  const pid_t killed = Spawn(Pause);
  CHECK(kill(killed, SIGKILL) == 0);
  ExpectDeath(killed, SIGKILL);
  // The first process is spared the signals that it does not handle, and its end is that of all.
  CHECK(raise(SIGTERM) == 0);
  Spawn(Pause);
}

static void ByUnshare(void) {
  CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
  ExpectExit(Spawn(BeFirst), 0);
}

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    const long child = syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0L, 0L, 0L, 0L);
    if (child < 0 && errno == EPERM) Skip("there are no user namespaces");
    CHECK(child >= 0);
    if (child == 0) {
      SayProcess();
      _exit(0);
    }
    ExpectExit((pid_t)child, 0);
    ExpectExit(Spawn(ByUnshare), 0);
  }
  return 0;
}
