// Waiters move from one futex to another, and FUTEX_WAKE_OP changes a word as it wakes them.
#include <limits.h>
#include <linux/futex.h>

#include "tests/programs/support/threads.h"

enum { kWaiters = 3, kAddend = 5 };

static int first;
static int second;
static sem_t started;
static pid_t newest;

static long Futex(int* word, int operation, int value, long count, int* other, int operand) {
  return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, count, other, operand);
}

THREAD(Wait) {
  newest = ThreadId();
  Post(&started);
  CHECK(Futex(&first, FUTEX_WAIT, 0, 0, NULL, 0) == 0);
  return NULL;
}

// A thread that has just started can get a late wake-up, on which Linux puts it back on the futex
// that it named, even after a move. So each is asleep before the next starts or any is moved.
static pthread_t StartWaiter(void) {
  const pthread_t waiter = Start(Wait, NULL);
  Await(&started);
  AwaitState(newest, 'S');
  return waiter;
}

// A waiter can be moved only once it is asleep, so this also waits for all to be.
static void MoveAllWaiters(int operation) {
  for (long moved = 0; moved < kWaiters; sched_yield()) {
    const long count = Futex(&first, operation, 0, INT_MAX, &second, 0);
    CHECK(count >= 0);
    moved += count;
  }
}

int main(void) {
  CHECK(sem_init(&started, 0, 0) == 0);
  for (int round = 0; round < 2 * kRounds; ++round) {
    pthread_t waiters[kWaiters];
    for (int i = 0; i < kWaiters; ++i) waiters[i] = StartWaiter();
    CHECK_FAILS(Futex(&first, FUTEX_WAIT, 1, 0, NULL, 0), EAGAIN);
    CHECK_FAILS(Futex(&first, FUTEX_CMP_REQUEUE, 0, INT_MAX, &second, 1), EAGAIN);
    MoveAllWaiters(round % 2 == 0 ? FUTEX_CMP_REQUEUE : FUTEX_REQUEUE);
    CHECK(Futex(&first, FUTEX_WAKE, INT_MAX, 0, NULL, 0) == 0);

    const int add_only = FUTEX_OP(FUTEX_OP_ADD, kAddend, FUTEX_OP_CMP_LT, 0);
    CHECK(Futex(&first, FUTEX_WAKE_OP, 1, INT_MAX, &second, add_only) == 0);
    const int add_and_wake = FUTEX_OP(FUTEX_OP_ADD, kAddend, FUTEX_OP_CMP_EQ, second);
    const long woken = Futex(&first, FUTEX_WAKE_OP, 1, INT_MAX, &second, add_and_wake);
    Say("woke %ld, and the word is %d", woken, second);
    JoinAll(waiters, kWaiters);
  }
  return 0;
}
