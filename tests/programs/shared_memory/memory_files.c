// Memory from memfd_create or shm_open is shared with another program. The argument is a name for
// shm_open.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/sharing.h"

enum { kInherited = 20 };

static void Increment(int fd) { ++*(int*)MapShared(fd, kPageSize); }

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  const char* name = argv[1];
  if (argc == 3) {
    Increment(kInherited);
    const int named = shm_open(name, O_RDWR, 0);
    CHECK(named >= 0);
    Increment(named);
    return 0;
  }

  for (int round = 0; round < kRounds; ++round) {
    const int unnamed = memfd_create("counter", MFD_ALLOW_SEALING);
    const int named = shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600);
    CHECK(unnamed >= 0 && named >= 0 && dup2(unnamed, kInherited) == kInherited);
    int* unnamed_count = ResizeAndMap(unnamed, kPageSize);
    int* named_count = ResizeAndMap(named, kPageSize);
    *unnamed_count += 10;
    *named_count += 20;

    const pid_t child = Fork();
    if (child == 0) CHECK(execl(argv[0], argv[0], name, "increment", NULL) == 0);
    ExpectExit(child, 0);
    CHECK(shm_unlink(name) == 0);
    Say("memfd: %d, shm_open: %d", *unnamed_count, *named_count);

    CHECK_FAILS(fcntl(unnamed, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
    CHECK(munmap(unnamed_count, kPageSize) == 0);
    CHECK(fcntl(unnamed, F_ADD_SEALS, F_SEAL_WRITE) == 0);
    CHECK_FAILS(mmap(NULL, kPageSize, PROT_WRITE, MAP_SHARED, unnamed, 0), EPERM);
  }
  return 0;
}
