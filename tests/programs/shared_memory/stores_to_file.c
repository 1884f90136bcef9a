// Usage: stores_to_file KIND
//
// Stores to a shared mapping of the file `ledger`. The new build's balance is another.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/promotion.h"
#include "tests/programs/support/sharing.h"
#include "tests/programs/support/threads.h"

enum { kSize = 2048 * kPageSize };

static int file;
static char* ledger;

static void StoreBalance(void) { strcpy(ledger, IsBuild("old") ? "balance=100" : "balance=999"); }

static void Synced(void) {
  StoreBalance();
  CHECK(msync(ledger, kPageSize, MS_SYNC) == 0);
}

static void Unmapped(void) {
  StoreBalance();
  CHECK(munmap(ledger, kSize) == 0);
}

static void OnlyInOld(void) {
  if (IsBuild("old")) ledger[kSize - 1] = 1;
}

static void OnlyInNew(void) {
  if (IsBuild("new")) ledger[kSize - 1] = 1;
}

// The bytes would leave by a call that has none of them among its arguments.
static void Pointer(void) {
  *(char**)ledger = ledger;
  CHECK(syscall(SYS_sendfile, STDOUT_FILENO, file, NULL, sizeof ledger) == sizeof ledger);
}

// The builds store the same, but make other calls in between.
static void OtherOrder(void) {
  for (int i = 0; i < 100; ++i) {
    ledger[(IsBuild("old") ? i : 99 - i) * 100] = 'x';
    if (i % (IsBuild("old") ? 7 : 11) == 0) getppid();
  }
  CHECK(msync(ledger, kSize, MS_SYNC) == 0);
}

static int pair[2];

THREAD(ReceiveIntoMapping) {
  CHECK(read(pair[0], ledger + 100, 8) == 8);
  return NULL;
}

// The kernel must be able to store wherever the program could.
static void ByKernel(void) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
  for (int round = 0; round < kRounds; ++round) {
    const pthread_t reader = Start(ReceiveIntoMapping, NULL);
    for (int i = 0; i < 20; ++i) ledger[i] = (char)(round + sched_yield());
    CHECK(write(pair[1], "received", 8) == 8);
    Join(reader);
    CHECK(fstat(file, (struct stat*)(ledger + 3 * kPageSize - 8)) == 0);
    CHECK(pipe((int*)(ledger + 5 * kPageSize)) == 0);
    Say("%.8s, %d", ledger + 100, ledger[0]);
  }
  memset(ledger, 'y', kSize);
  CHECK(mprotect(ledger, kPageSize, PROT_READ) == 0);
  CHECK_FAILS(pread(file, ledger, 1, 0), EFAULT);
  ledger[kPageSize] = 'z';
  char* moved = mremap(ledger + kPageSize, kSize - kPageSize, kSize, MREMAP_MAYMOVE);
  CHECK(moved != MAP_FAILED && ++moved[0] == 'z' + 1);
}

// The kernel marks the mutex of a process that is killed. Only the leader's kernel can.
static void RobustMutex(void) {
  pthread_mutex_t* mutex = (pthread_mutex_t*)ledger;
  InitSharedMutex(mutex, PTHREAD_MUTEX_ROBUST);
  for (int round = 0; round < kRounds; ++round) {
    Lock(mutex);
    Say("locked");
    Unlock(mutex);
  }
  Lock(mutex);
  AwaitPromotion();
}

// An outsider writes to the same page in each wait.
static void BesideOutsider(void) {
  for (int round = 0; round < kRounds; ++round) {
    ledger[round] = 'a';
    AwaitPromotion();
    ledger[kRounds + round] = 'b';
    CHECK(msync(ledger, kPageSize, MS_SYNC) == 0);
  }
}

// It is killed in the midst of counting, and no follower can tell how far it had got.
static void Counting(void) {
  Say("ready");
  volatile long* count = (long*)ledger;
  while (*count < 1000 * 1000 * 1000) ++*count;
  Say("counted");
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kKinds[] = {{"synced", Synced},
                {"unmapped", Unmapped},
                {"at-exit", StoreBalance},
                {"only-in-old", OnlyInOld},
                {"only-in-new", OnlyInNew},
                {"pointer", Pointer},
                {"other-order", OtherOrder},
                {"by-kernel", ByKernel},
                {"robust-mutex", RobustMutex},
                {"beside-outsider", BesideOutsider},
                {"counting", Counting}};
  CHECK(argc == 2);
  file = open("ledger", O_RDWR | O_CREAT, 0666);
  ledger = ResizeAndMap(file, kSize);
  NAMED(kKinds, argv[1])->run();
  return 0;
}
