// Prints three lines, each from a function of its own, and waits for the end of its input. The new
// build's third line differs, and the build "stuck" never gets to it.
#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"

// Each ends in a check, so that no call is a tail call and the function shows in a backtrace.
#define STEP(name) __attribute__((noinline)) static void name(void)

STEP(FirstStep) { CHECK(write(STDOUT_FILENO, "first\n", 6) == 6); }

STEP(SecondStep) { CHECK(write(STDOUT_FILENO, "second\n", 7) == 7); }

STEP(ManyCalls) {
  for (int i = 0; i < 1000; ++i) CHECK(getppid() >= 0);
}

STEP(ThirdStep) {
  CHECK(write(STDOUT_FILENO, IsBuild("new") ? "third: new\n" : "third: old\n", 11) == 11);
}

int main(void) {
  FirstStep();
  SecondStep();
  ManyCalls();
  while (IsBuild("stuck")) __asm__ volatile("");
  ThirdStep();
  AwaitEnd(STDIN_FILENO);
  return 0;
}
