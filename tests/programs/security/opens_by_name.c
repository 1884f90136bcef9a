// Usage: opens_by_name LIBRARY
#include <dlfcn.h>

#include "tests/programs/support/check.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  long (*own_call)(void) = (long (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "OwnCall");
  CHECK(own_call != NULL && own_call() > 0);
  Say("called");
  return 0;
}
