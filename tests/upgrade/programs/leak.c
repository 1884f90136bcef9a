// Prints an address, and so diverges.
#include "check.h"

int main(void) {
  const int local = 0;
  dprintf(STDOUT_FILENO, "it is at %p\n", (const void*)&local);
}
