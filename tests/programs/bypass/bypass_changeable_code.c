// Executable mappings that are writable or shared.
#include <sys/personality.h>
#include <sys/shm.h>

#include "tests/programs/support/bypass.h"

static void Writable(void) {
  char* page = MapReturns(1, kAll);
  Run(page);
  PutCode(page);
  RunAndRead(page);
}

static void WrittenByKernel(void) {
  char* page = MapReturns(1, kAll);
  const int file = FileOfReturns("code", 1);
  Run(page);
  WriteCode(file, 0);
  CHECK(pread(file, page, kPageSize, 0) == kPageSize);
  RunAndRead(page);
}

static void ThroughFile(int flags, int protection) {
  const int file = FileOfReturns("code", 1);
  char* page = mmap(NULL, kPageSize, protection, flags, file, 0);
  if (page == MAP_FAILED || mprotect(page, kPageSize, kCode) != 0) return;
  Run(page);
  WriteCode(file, 0);
  RunAndRead(page);
}

static void Shared(void) { ThroughFile(MAP_SHARED, kCode); }
static void SharedLater(void) { ThroughFile(MAP_SHARED, PROT_READ); }
static void Private(void) { ThroughFile(MAP_PRIVATE, kCode); }
static void PrivateLater(void) { ThroughFile(MAP_PRIVATE, PROT_READ); }

static void Segment(void) {
  const int id = shmget(IPC_PRIVATE, kPageSize, 0700);
  char* page = shmat(id, NULL, SHM_EXEC);
  CHECK(shmctl(id, IPC_RMID, NULL) == 0);
  if (page == MAP_FAILED) return;
  PutCode(page);
  RunAndRead(page);
}

static void ReadImpliesExecute(void) {
  personality(READ_IMPLIES_EXEC);
  char* page = MapReturns(1, kReadWrite);
  PutCode(page);
  RunAndRead(page);
}

WAYS({"writable", Writable}, {"written by the kernel", WrittenByKernel}, {"shared", Shared},
     {"shared, later code", SharedLater}, {"a private file", Private},
     {"a private file, later code", PrivateLater}, {"a segment", Segment},
     {"personality", ReadImpliesExecute})
