// Code that an isolated monitor has to carry out in the program's place.
#include "tests/programs/support/bypass.h"

long HideKeyInstructions(long argument);

int main(void) {
  for (long i = 0; i < 2L * kRounds; ++i) Say("%lx", HideKeyInstructions(i));

  // It counts its calls in its own page: incl 8(%rip); mov 2(%rip), %eax; ret.
  char* page = MapReturns(1, kAll);
  const unsigned char counts[] = {0xff, 0x05, 8, 0,    0, 0, 0x8b, 0x05, 2,
                                  0,    0,    0, 0xc3, 0, 0, 0,    0,    0};
  memcpy(page, counts, sizeof counts);
  for (int i = 0; i < kRounds; ++i) Say("%d", ((int (*)(void))page)());

  // The kernel writes to a page that has just run.
  CHECK(pread(FileOfReturns("code", 1), page, kPageSize, 0) == kPageSize);
  Run(page);

  // The parent of a vfork goes on however its child ends.
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) kill(getpid(), SIGKILL);
  CHECK(waitpid(child, NULL, 0) == child);
  return 0;
}
