// A System V segment is shared with a child and with another program, and keeps its contents while
// nobody has it attached. The argument is its key.
#include <stdlib.h>
#include <sys/shm.h>

#include "tests/programs/support/children.h"

static int* Attach(int id, int flags) {
  int* memory = shmat(id, NULL, flags);
  CHECK((long)memory != -1);
  return memory;
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  const key_t key = (key_t)strtol(argv[1], NULL, 10);
  if (argc == 3) {
    *Attach(shmget(key, 0, 0), 0) += 100;
    return 0;
  }

  for (int round = 0; round < kRounds; ++round) {
    const int id = shmget(key, kPageSize, IPC_CREAT | IPC_EXCL | 0600);
    CHECK(id >= 0);
    int* count = Attach(id, 0);
    ++*count;
    CHECK(shmdt(count) == 0);
    CHECK_FAILS(shmdt(count), EINVAL);
    count = Attach(id, 0);
    const int* view = Attach(id, SHM_RDONLY);

    const pid_t child = Fork();
    if (child == 0) {
      *count += 10;
      CHECK(execl(argv[0], argv[0], argv[1], "add", NULL) == 0);
    }
    ExpectExit(child, 0);

    struct shmid_ds status;
    CHECK(shmctl(id, IPC_STAT, &status) == 0 && status.shm_cpid == getpid());
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    Say("%d in %zu bytes, attached %lu times", *view, status.shm_segsz, status.shm_nattch);
    CHECK(shmdt(count) == 0 && shmdt(view) == 0);
    CHECK_FAILS(shmat(id, NULL, 0), EINVAL);
  }
  return 0;
}
