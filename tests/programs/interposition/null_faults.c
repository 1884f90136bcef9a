// Reading, writing or calling NULL raises SIGSEGV, whether or not the program handles it.
#include <setjmp.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"

static sigjmp_buf recovery;

HANDLER(Recover) {
  CHECK(info->si_addr == NULL && info->si_code == SEGV_MAPERR);
  siglongjmp(recovery, 1);
}

static void ReadNull(void) { (void)*(volatile char*)Opaque(0); }
static void WriteNull(void) { *(volatile char*)Opaque(0) = 1; }
static void CallNull(void) { ((void (*)(void))Opaque(0))(); }

static void ExpectFault(const char* name, void (*access)(void)) {
  ExpectDeath(Spawn(access), SIGSEGV);
  Handle(SIGSEGV, Recover, SA_RESETHAND);
  if (sigsetjmp(recovery, 1) == 0) {
    access();
    CHECK(!"the access faults");
  }
  Say("%s NULL: SIGSEGV", name);
}

int main(void) {
  ExpectFault("reading", ReadNull);
  ExpectFault("writing", WriteNull);
  ExpectFault("calling", CallNull);
  return 0;
}
