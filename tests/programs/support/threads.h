// Starting threads and waiting for them, with every result checked.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/support/io.h"

typedef void* ThreadBody(void* argument);

// Defines a ThreadBody that need not use its argument.
#define THREAD(name) static void* name(__attribute__((unused)) void* argument)

static inline pthread_t Start(ThreadBody* body, void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static inline void* Join(pthread_t thread) {
  void* result = NULL;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

// Each thread gets its index as its argument.
static inline void StartAll(pthread_t* threads, int count, ThreadBody* body) {
  for (intptr_t i = 0; i < count; ++i) threads[i] = Start(body, (void*)i);
}

static inline void JoinAll(const pthread_t* threads, int count) {
  for (int i = 0; i < count; ++i) Join(threads[i]);
}

static inline void RunThreads(int count, ThreadBody* body) {
  pthread_t threads[count];
  StartAll(threads, count, body);
  JoinAll(threads, count);
}

static inline pid_t ThreadId(void) { return (pid_t)syscall(SYS_gettid); }

static inline void Lock(pthread_mutex_t* mutex) { CHECK(pthread_mutex_lock(mutex) == 0); }
static inline void Unlock(pthread_mutex_t* mutex) { CHECK(pthread_mutex_unlock(mutex) == 0); }

static inline void Post(sem_t* semaphore) { CHECK(sem_post(semaphore) == 0); }
static inline void Await(sem_t* semaphore) { CHECK(DESPITE_SIGNALS(sem_wait(semaphore)) == 0); }

// Returns true in exactly one of the threads that meet.
static inline int Meet(pthread_barrier_t* barrier) {
  const int result = pthread_barrier_wait(barrier);
  CHECK(result == 0 || result == PTHREAD_BARRIER_SERIAL_THREAD);
  return result != 0;
}

// Loses updates unless the caller excludes all others, because it lets them run half-way through.
static inline void IncrementSlowly(volatile long* counter) {
  const long before = *counter;
  CHECK(sched_yield() == 0);
  *counter = before + 1;
}

// A deadline for a wait that is meant to time out.
static inline struct timespec Soon(void) {
  struct timespec time;
  CHECK(clock_gettime(CLOCK_REALTIME, &time) == 0);
  const long nanoseconds = time.tv_nsec + 2000000;
  time.tv_sec += nanoseconds / 1000000000;
  time.tv_nsec = nanoseconds % 1000000000;
  return time;
}

// Waits until a thread of any process has this state, as in ps.
static inline void AwaitState(pid_t thread, char state) {
  char path[64];
  CHECK(snprintf(path, sizeof path, "/proc/%d/task/%d/stat", thread, thread) > 0);
  for (;; sched_yield()) {
    char line[1024];
    ReadFile(path, line, sizeof line);
    if (strrchr(line, ')')[2] == state) return;
  }
}
