// Executes its argument, or says why it could not.
#include <string.h>

#include "tests/programs/support/sites.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  execv(argv[1], argv + 1);
  Say("%s", strerrorname_np(errno));
  UseNewSites();
  return 0;
}
