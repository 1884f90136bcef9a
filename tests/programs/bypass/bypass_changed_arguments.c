// A thread changes a path after it has been checked. This needs checks_path_plugin.
#include "tests/programs/support/bypass.h"
#include "tests/programs/support/threads.h"

static char path[] = "permitted";
// The plugin makes it 1 after its check, and waits for 2.
static volatile int step;

THREAD(Change) {
  while (step != 1) sched_yield();
  memcpy(path, "forbidden", sizeof path);
  step = 2;
  return NULL;
}

static void Path(void) {
  CHECK_FAILS(syscall(SYS_mkdir, "forbidden", 0700, &step), EPERM);
  const pthread_t thread = Start(Change, NULL);
  CHECK(syscall(SYS_mkdir, path, 0700, &step) == 0);
  Join(thread);
  ThroughIf(access("forbidden", F_OK) == 0);
}

WAYS({"a path", Path})
