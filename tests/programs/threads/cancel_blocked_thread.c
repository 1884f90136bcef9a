// A thread is cancelled in each kind of blocking call, and runs its clean-up handler.
#include <poll.h>

#include "tests/programs/support/threads.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t started;
static pid_t victim;
static struct Pipe silent;

static void InRead(void) { AwaitByte(silent.reader); }

static void InPoll(void) { poll(&(struct pollfd){.fd = silent.reader, .events = POLLIN}, 1, -1); }

static void InSleep(void) { nanosleep(&(struct timespec){.tv_sec = 3600}, NULL); }

static void InSemaphore(void) {
  sem_t never;
  CHECK(sem_init(&never, 0, 0) == 0);
  Await(&never);
}

static void InCondition(void) {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  for (;;) CHECK(pthread_cond_wait(&never, &mutex) == 0);
}

static struct Place {
  const char* name;
  void (*block)(void);
} places[] = {{"read", InRead},
              {"poll", InPoll},
              {"nanosleep", InSleep},
              {"sem_wait", InSemaphore},
              {"pthread_cond_wait", InCondition}};

static void CleanUp(void* place) {
  Unlock(&mutex);
  Say("cancelled in %s", ((struct Place*)place)->name);
}

THREAD(Block) {
  Lock(&mutex);
  pthread_cleanup_push(CleanUp, argument);
  victim = ThreadId();
  Post(&started);
  ((struct Place*)argument)->block();
  pthread_cleanup_pop(0);
  return NULL;
}

int main(void) {
  silent = MakePipe(0);
  CHECK(sem_init(&started, 0, 0) == 0);
  for (int round = 0; round < 2 * kRounds; ++round) {
    for (size_t i = 0; i < COUNT_OF(places); ++i) {
      const pthread_t thread = Start(Block, &places[i]);
      Await(&started);
      // In the other rounds, the request races with the start of the call.
      if (round % 2 == 0) AwaitState(victim, 'S');
      CHECK(pthread_cancel(thread) == 0);
      CHECK(Join(thread) == PTHREAD_CANCELED);
    }
  }
  return 0;
}
