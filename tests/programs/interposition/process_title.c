// Sets its title as nginx does, by writing over the arguments and on into the environment.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static char* title_area;

static void SetTitle(const char* title, size_t size) {
  CHECK(strlen(title) < size);
  strncpy(title_area, title, size);
  char seen[1 << 16];
  ReadFile("/proc/self/cmdline", seen, sizeof seen);
  Say("title: %.200s", seen);
  CHECK(strcmp(seen, title) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 1);
  title_area = argv[0];
  char* end = argv[0] + strlen(argv[0]) + 1;
  for (char** variable = environ; *variable != NULL; ++variable) {
    CHECK(*variable == end);
    end += strlen(*variable) + 1;
  }
  const size_t size = end - title_area;

  SetTitle("server: master process with a title that is much longer than its arguments were", size);
  const pid_t worker = Fork();
  if (worker == 0) {
    SetTitle("server: worker", size);
    _exit(0);
  }
  ExpectExit(worker, 0);
  return 0;
}
