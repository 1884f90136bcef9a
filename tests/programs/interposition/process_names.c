// /proc names the program, not whatever loaded it.
#include <limits.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "tests/programs/support/io.h"

static void CheckExe(const char* link, const char* program) {
  char target[PATH_MAX] = "";
  CHECK(readlink(link, target, sizeof target - 1) > 0);
  CHECK(strcmp(target, program) == 0);
  CHECK(readlink(link, target, 4) == 4);

  struct stat expected, by_path, by_descriptor;
  CHECK(stat(program, &expected) == 0);
  CHECK(stat(link, &by_path) == 0 && by_path.st_ino == expected.st_ino);
  const int fd = open(link, O_RDONLY);
  CHECK(fd >= 0);
  CHECK(fstat(fd, &by_descriptor) == 0 && by_descriptor.st_ino == expected.st_ino);
}

static void SayName(void) {
  char in_proc[32];
  char by_prctl[16];
  in_proc[ReadFile("/proc/self/comm", in_proc, sizeof in_proc) - 1] = '\0';
  CHECK(prctl(PR_GET_NAME, by_prctl) == 0);
  Say("comm: %s, %s", in_proc, by_prctl);
}

int main(int argc, char** argv) {
  char by_pid[64];
  snprintf(by_pid, sizeof by_pid, "/proc/%d/exe", getpid());
  CheckExe("/proc/self/exe", argv[0]);
  CheckExe(by_pid, argv[0]);

  char line[PATH_MAX];
  const size_t length = ReadFile("/proc/self/cmdline", line, sizeof line);
  size_t at = 0;
  for (int i = 0; i < argc; at += strlen(argv[i++]) + 1) CHECK(strcmp(line + at, argv[i]) == 0);
  CHECK(at == length);
  Say("exe and cmdline name the program");

  SayName();
  CHECK(prctl(PR_SET_NAME, "renamed") == 0);
  SayName();
  return 0;
}
