// A child goes on working after the first process has exited with status 3.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sites.h"

int main(void) {
  const struct Pipe parent_alive = MakePipe(0);
  if (Fork() != 0) return 3;
  CHECK(close(parent_alive.writer) == 0);
  AwaitEnd(parent_alive.reader);
  UseNewSites();
  Say("outlived the parent");
  return 0;
}
