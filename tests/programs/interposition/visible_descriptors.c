// The program sees its own descriptors and no others.
#include <dirent.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static void List(const char* folder) {
  DIR* listing = opendir(folder);
  CHECK(listing != NULL);
  for (const struct dirent* entry; (entry = readdir(listing)) != NULL;) Say("%s", entry->d_name);
  CHECK(closedir(listing) == 0);
}

static void ListAll(void) {
  char by_pid[64];
  snprintf(by_pid, sizeof by_pid, "/proc/%d/fd", getpid());
  List("/proc/self/fd");
  List(by_pid);
  List("/dev/fd");
}

int main(void) {
  for (int expected = 3; expected < 6; ++expected) CHECK(open("/dev/null", O_RDONLY) == expected);
  ListAll();
  ExpectExit(Spawn(ListAll), 0);
  return 0;
}
