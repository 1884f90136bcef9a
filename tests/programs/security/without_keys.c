// Usage: without_keys PROGRAM [ARGUMENT...]
//
// Runs it under a filter that kills for a protection key.
#include "tests/programs/support/filters.h"

int main(int argc, char** argv) {
  CHECK(argc > 1);
  FORBID(pkey_alloc, SECCOMP_RET_KILL_PROCESS, 0);
  execv(argv[1], argv + 1);
  return 1;
}
