// Prints the address of an object on its heap, as a language's runtime may.
#include <stdlib.h>

#include "tests/programs/support/check.h"

int main(void) {
  void* object = malloc(1);
  Say("the object is at %p", object);
  free(object);
  return 0;
}
