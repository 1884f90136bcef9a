// Shared mappings, with every result checked.
#pragma once

#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#include "tests/programs/support/check.h"

// Maps the start of a file for reading and writing, or anonymous memory if `fd` is -1.
static inline void* MapShared(int fd, size_t size) {
  const int flags = fd == -1 ? MAP_SHARED | MAP_ANONYMOUS : MAP_SHARED;
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

static inline void* ResizeAndMap(int fd, size_t size) {
  CHECK(ftruncate(fd, (off_t)size) == 0);
  return MapShared(fd, size);
}

static inline void InitSharedMutex(pthread_mutex_t* mutex, int robustness) {
  pthread_mutexattr_t attributes;
  CHECK(pthread_mutexattr_init(&attributes) == 0);
  CHECK(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED) == 0);
  CHECK(pthread_mutexattr_setrobust(&attributes, robustness) == 0);
  CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}
