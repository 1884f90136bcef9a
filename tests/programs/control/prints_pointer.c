// Prints an address, which differs between variants unless they share a layout.
#include "tests/programs/support/check.h"

int main(void) {
  static int object;
  Say("the object is at %p", (void*)&object);
  return 0;
}
