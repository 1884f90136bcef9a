// The library that origin.c loads.
#include "tests/programs/support/sites.h"

long CallFromLibrary(void) { return RawCall(SYS_getpid, 0, 0, 0); }
