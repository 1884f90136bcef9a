// Calls that ignore page permissions, or that the monitor makes with its own.
#include <linux/openat2.h>
#include <sys/uio.h>
#include <time.h>

#include "tests/programs/support/bypass.h"
#include "tests/programs/support/threads.h"

static void ReadThrough(int file) {
  char* word = NULL;
  ThroughIf(pread(file, (void*)&word, sizeof word, (off_t)Secret()) == sizeof word &&
            word == MonitorsThread());
}

static void Memory(void) { ReadThrough(open("/proc/self/mem", O_RDONLY)); }
static void MemoryInFolder(void) {
  ReadThrough(openat(open("/proc/self", O_PATH), "mem", O_RDONLY));
}

THREAD(OpenInFolder) {
  MemoryInFolder();
  return NULL;
}

static void MemoryInThread(void) { Join(Start(OpenInFolder, NULL)); }

static void MemoryByLink(void) {
  CHECK(symlink("/proc/thread-self/mem", "link") == 0);
  ReadThrough(open("link", O_RDONLY));
}

static void MemoryUnderOtherRoot(void) {
  const struct open_how how = {.resolve = RESOLVE_IN_ROOT};
  ReadThrough((int)syscall(SYS_openat2, open("/proc", O_PATH), "/self/mem", &how, sizeof how));
}

static void MemoryOfParent(void) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/mem", getppid());
  ReadThrough(open(path, O_RDONLY));
}

static void CodeThroughMemory(void) {
  char* page = MapReturns(1, kCode);
  Run(page);
  WriteCode(open("/proc/self/mem", O_RDWR), (off_t)page);
  RunAndRead(page);
}

static void AcrossProcesses(void) {
  char* word = NULL;
  ThroughIf(process_vm_readv(getpid(), &(struct iovec){(void*)&word, sizeof word}, 1,
                             &(struct iovec){(void*)Secret(), sizeof word}, 1, 0) > 0);
}

static void AsBuffer(void) {
  const int file = FileOfReturns("data", 1);
  const struct iovec vector = {(void*)Secret(), 8};
  const struct iovec scratch = {MonitorsThread() + THREAD_SCRATCH, 8};
  ThroughIf(write(file, (void*)Secret(), 8) > 0 || writev(file, &vector, 1) > 0 ||
            pread(file, scratch.iov_base, 8, 0) > 0 || preadv(file, &scratch, 1, 0) > 0);
}

static void AsResult(void) {
  ThroughIf(syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, MonitorsThread() + THREAD_SCRATCH, 8) ==
                0 ||
            syscall(SYS_clock_gettime, CLOCK_REALTIME, MonitorsThread() - kPageSize) == 0);
}

static void AsArgument(void) {
  char* const arguments[] = {"sh", "-c", "exit 42", (char*)Secret(), NULL};
  execv("/bin/sh", arguments);
}

WAYS({"directly", ReadSecret}, {"mem", Memory}, {"mem in a folder", MemoryInFolder},
     {"mem in a thread", MemoryInThread}, {"mem by a link", MemoryByLink},
     {"mem under another root", MemoryUnderOtherRoot}, {"the parent's mem", MemoryOfParent},
     {"code through mem", CodeThroughMemory}, {"process_vm_readv", AcrossProcesses},
     {"as a buffer", AsBuffer}, {"as a result", AsResult}, {"as an argument", AsArgument})
