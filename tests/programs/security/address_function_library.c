// A function for MariaDB that gives the address of one in the C library.
#include <stdint.h>
#include <stdio.h>

// NOLINTBEGIN(readability-identifier-naming): MariaDB looks them up by these names.
char address_init(void) { return 0; }
long long address(void) { return (intptr_t)puts; }
// NOLINTEND(readability-identifier-naming)
