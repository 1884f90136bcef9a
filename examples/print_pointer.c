// Leaks an address, as the first step of many exploits does. Variants have disjoint layouts, so
// each would print another one and mvx reports a divergence.

#include <stdio.h>

int main(void) {
  static char secret[16];
  printf("the secret is at %p\n", (void*)secret);
  return 0;
}
