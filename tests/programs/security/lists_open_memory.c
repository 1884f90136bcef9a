// Prints how many of the monitor's mappings it can read and write, after the monitor has been busy.
#include <setjmp.h>

#include "tests/programs/support/bypass.h"
#include "tests/programs/support/threads.h"

static sigjmp_buf after_fault;

static void GoOn(int signal) { siglongjmp(after_fault, signal); }

static int Can(volatile char* place, int writes) {
  if (sigsetjmp(after_fault, 1) != 0) return 0;
  const char byte = *place;
  if (writes) *place = byte;
  return 1;
}

THREAD(Write) {
  static char data[8 * kPageSize];
  for (int i = 0; i < 8; ++i)
    CHECK(write(open("/dev/null", O_WRONLY), data, sizeof data) == sizeof data);
  return NULL;
}

int main(void) {
  Write(NULL);
  Join(Start(Write, NULL));
  CHECK(signal(SIGSEGV, GoOn) != SIG_ERR && signal(SIGBUS, GoOn) != SIG_ERR);
  FILE* maps = fopen("/proc/self/./maps", "r");
  CHECK(maps != NULL);
  int readable = 0;
  int writable = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    char* start = (char*)strtoul(line, NULL, 16);
    // The program's memory lies lower, and "[v" starts the names of the kernel's own pages.
    if (start < MonitorsThread() - (1L << 40) || strstr(line, "[v") != NULL) continue;
    readable += Can(start, 0);
    writable += Can(start, 1);
  }
  fclose(maps);
  Say("%d readable, %d writable", readable, writable);
  return 0;
}
