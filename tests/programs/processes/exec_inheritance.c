// What survives execve, and what does not.
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"

HANDLER(Unreachable) { CHECK(!"the handler runs"); }

static void BeforeExec(const char* self) {
  CHECK(mkdir("inner", 0755) == 0 && chdir("inner") == 0);
  umask(027);
  CHECK(open("/dev/null", O_RDONLY) == 3 && open("/dev/null", O_RDONLY | O_CLOEXEC) == 4);
  Handle(SIGUSR1, Unreachable, 0);
  CHECK(signal(SIGHUP, SIG_IGN) != SIG_ERR && signal(SIGSYS, SIG_IGN) != SIG_ERR);
  ChangeMask(SIG_BLOCK, SIGUSR2);
  ChangeMask(SIG_BLOCK, SIGSEGV);
  CHECK(raise(SIGUSR2) == 0);
  static char stack[1 << 16];
  const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
  CHECK(sigaltstack(&alternate, NULL) == 0);

  char pid[16];
  snprintf(pid, sizeof pid, "%d", getpid());
  char* const arguments[] = {"again", pid, NULL};
  const int image = open(self, O_RDONLY | O_CLOEXEC);
  CHECK(image >= 0);
  fexecve(image, arguments, environ);
  CHECK(!"exec succeeds");
}

int main(int argc, char** argv) {
  if (argc == 1) BeforeExec(argv[0]);
  CHECK(getpid() == atoi(argv[1]));
  CHECK(access("../inner", F_OK) == 0 && umask(0) == 027);
  CHECK(fcntl(3, F_GETFD) == 0);
  CHECK_FAILS(fcntl(4, F_GETFD), EBADF);
  Say("pid, folder, umask and descriptors are as they should be");

  CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
  CHECK(signal(SIGHUP, SIG_DFL) == SIG_IGN && signal(SIGSYS, SIG_DFL) == SIG_IGN);
  CHECK(IsBlocked(SIGUSR2) && IsPending(SIGUSR2) && IsBlocked(SIGSEGV) && !IsBlocked(SIGSYS));
  stack_t alternate;
  CHECK(sigaltstack(NULL, &alternate) == 0 && alternate.ss_flags == SS_DISABLE);
  Say("so are signals");
  return 0;
}
