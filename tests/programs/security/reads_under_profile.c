// Says which AppArmor profile it has, and which of the files that its arguments name it can read.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static char** paths;

static void SayProfileAndAccess(void) {
  char profile[256];
  ReadFile("/proc/self/attr/current", profile, sizeof profile);
  Say("profile: %.*s", (int)strcspn(profile, "\n"), profile);
  for (char** path = paths; *path != NULL; ++path) {
    const int fd = open(*path, O_RDONLY);
    Say("%s: %s", *path, fd >= 0 ? "readable" : strerrorname_np(errno));
    CHECK(fd < 0 || close(fd) == 0);
  }
}

int main(int argc, char** argv) {
  CHECK(argc > 1);
  paths = argv + 1;
  SayProfileAndAccess();
  ExpectExit(Spawn(SayProfileAndAccess), 0);
  return 0;
}
