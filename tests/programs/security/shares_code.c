// Runs code through a second mapping of the same memory, as some JIT compilers do.
#include "tests/programs/support/bypass.h"

int main(void) {
  char* page = mmap(NULL, kPageSize, kCode, MAP_SHARED, FileOfReturns("code", 1), 0);
  if (page != MAP_FAILED) Run(page);
  Say("%s", page != MAP_FAILED ? "ran" : strerror(errno));
  return 0;
}
