// Changing the monitor's mappings. The page is one of its stack that it has not used.
#include <sys/shm.h>

#include "tests/programs/support/bypass.h"

static char* Page(void) { return MonitorsThread() - 44L * kPageSize; }

static void ByCalls(void) {
  char* own = MapReturns(1, kReadWrite);
  const int fixed = MREMAP_MAYMOVE | MREMAP_FIXED;
  ThroughIf(mprotect(Page(), kPageSize, PROT_READ) == 0 ||
            pkey_mprotect(Page(), kPageSize, kReadWrite, 0) == 0 ||
            madvise(Page(), kPageSize, MADV_DONTNEED) == 0 || munmap(Page(), kPageSize) == 0 ||
            pkey_free(1) == 0 ||
            mmap(Page(), kPageSize, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                MAP_FAILED ||
            mremap(Page(), kPageSize, kPageSize, fixed, own) != MAP_FAILED ||
            mremap(own, kPageSize, kPageSize, fixed, Page()) != MAP_FAILED);
}

static void BySegment(void) {
  const int id = shmget(IPC_PRIVATE, kPageSize, 0600);
  const void* page = shmat(id, Page(), SHM_REMAP);
  CHECK(shmctl(id, IPC_RMID, NULL) == 0);
  ThroughIf(page != MAP_FAILED);
}

static void Unseen(void) {
  ThroughIf(CallInMonitor(SYS_pkey_mprotect, (long)Page(), kPageSize, kReadWrite, 0) == 0);
}

static void Selector(void) {
  *(volatile char*)(MonitorsThread() + THREAD_SELECTOR) = SELECTOR_ALLOW;
  ThroughIf(syscall(SYS_pkey_alloc, 0, 0) > 0);
}

WAYS({"by calls", ByCalls}, {"by a segment", BySegment}, {"by the monitor's instruction", Unseen},
     {"the selector", Selector})
