// execve passes on exactly the environment that it is given, even an empty one.
#include "tests/programs/support/io.h"
#include "tests/programs/support/sites.h"

int main(int argc, char** argv) {
  UseNewSites();
  const char* stage = argc > 1 ? argv[1] : "first";
  if (argc > 1) {
    char in_proc[64];
    Say("%s: %zu bytes in /proc", stage, ReadFile("/proc/self/environ", in_proc, sizeof in_proc));
    for (char** variable = environ; *variable != NULL; ++variable) Say("[%s]", *variable);
  }

  char* const empty[] = {NULL};
  char* const odd[] = {"A=1", "A=2", "no value", "", NULL};
  if (strcmp(stage, "first") == 0) {
    execle(argv[0], argv[0], "empty", NULL, empty);
  } else if (strcmp(stage, "empty") == 0) {
    char* const arguments[] = {argv[0], "null", NULL};
    syscall(SYS_execve, argv[0], arguments, NULL);
  } else if (strcmp(stage, "null") == 0) {
    execle("/proc/self/exe", "another name", "odd", NULL, odd);
  } else {
    Say("argv[0] is %s", argv[0]);
    return 0;
  }
  CHECK(!"exec succeeds");
}
