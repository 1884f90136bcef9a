// A thread changes code while another has it scanned.
#include <setjmp.h>

#include "tests/programs/support/bypass.h"
#include "tests/programs/support/threads.h"

enum { kTries = 500 };

static char* page;
static volatile int is_done;
static __thread sigjmp_buf again;

static void StartOver(int signal) { siglongjmp(again, signal); }

// The four bytes are the last of WRPKRU and a return, or harmless.
THREAD(Change) {
  sigsetjmp(again, 1);
  for (unsigned i = 0; !is_done; ++i) {
    *(volatile uint32_t*)(page + 8) = i % 2 != 0 ? 0xc3c3c3ef : 0xc3c3c3ee;
    if (i % 65 == 0) sched_yield();
  }
  return NULL;
}

static void Race(int protection) {
  page = MapReturns(1, kReadWrite);
  PutCode(page);
  CHECK(signal(SIGSEGV, StartOver) != SIG_ERR);
  const pthread_t thread = Start(Change, NULL);
  static int tries = 0;
  sigsetjmp(again, 1);
  while (tries++ < kTries) {
    CHECK(mprotect(page, kPageSize, kReadWrite) == 0 && mprotect(page, kPageSize, protection) == 0);
    RunAndRead(page);
  }
  is_done = 1;
  Join(thread);
}

static void WhileProtecting(void) { Race(kCode); }
static void WhileWritable(void) { Race(kAll); }

WAYS({"during mprotect", WhileProtecting}, {"in writable code", WhileWritable})
