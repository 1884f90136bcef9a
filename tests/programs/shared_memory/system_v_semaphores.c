// System V semaphores block, time out and are undone, once each. The argument is their key.
#include <stdlib.h>
#include <sys/sem.h>
#include <time.h>

#include "tests/programs/support/children.h"

static int id;

static int Add(unsigned short index, short amount, short flags) {
  struct sembuf operation = {index, amount, flags};
  return semop(id, &operation, 1);
}

static void Answer(void) {
  CHECK(Add(0, -1, 0) == 0);
  CHECK(Add(2, 5, SEM_UNDO) == 0);
  CHECK(Add(1, 2, 0) == 0);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  unsigned short values[] = {0, 0, 7};
  id = semget((key_t)strtol(argv[1], NULL, 10), COUNT_OF(values), IPC_CREAT | IPC_EXCL | 0600);
  CHECK(id >= 0);
  CHECK(semctl(id, 0, SETALL, values) == 0);
  for (int round = 0; round < kRounds; ++round) {
    CHECK_FAILS(Add(0, -1, IPC_NOWAIT), EAGAIN);
    struct sembuf take = {0, -1, 0};
    CHECK_FAILS(semtimedop(id, &take, 1, &(struct timespec){.tv_nsec = 1000000}), EAGAIN);

    const pid_t child = Spawn(Answer);
    CHECK(semctl(id, 0, SETVAL, 1) == 0);
    CHECK(Add(1, -1, 0) == 0);
    ExpectExit(child, 0);
    CHECK(semctl(id, 0, GETPID) == child);
    CHECK(semctl(id, 0, GETALL, values) == 0);
    struct semid_ds status;
    CHECK(semctl(id, 0, IPC_STAT, &status) == 0);
    Say("%lu semaphores: %d %d %d", status.sem_nsems, values[0], values[1], values[2]);
  }
  CHECK(semctl(id, 0, IPC_RMID) == 0);
  CHECK_FAILS(semctl(id, 0, GETVAL), EINVAL);
  return 0;
}
