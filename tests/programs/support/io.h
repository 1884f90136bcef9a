// Pipes and files, with every result checked.
#pragma once

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/support/check.h"

struct Pipe {
  int reader;
  int writer;
};

static inline struct Pipe MakePipe(int flags) {
  int ends[2];
  CHECK(pipe2(ends, flags) == 0);
  const struct Pipe made = {ends[0], ends[1]};
  return made;
}

static inline void SendByte(int fd) { CHECK(write(fd, "x", 1) == 1); }

static inline void AwaitByte(int fd) {
  char byte = 0;
  CHECK(DESPITE_SIGNALS(read(fd, &byte, 1)) == 1);
}

static inline void AwaitEnd(int fd) {
  char byte = 0;
  CHECK(DESPITE_SIGNALS(read(fd, &byte, 1)) == 0);
}

// Returns the new file, open for reading and writing.
static inline int CreateFile(const char* path, mode_t mode, const char* text) {
  const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, mode);
  CHECK(fd >= 0);
  CHECK(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
  return fd;
}

// Reads a whole file, ends it with a NUL and returns its length.
static inline size_t ReadFile(const char* path, char* buffer, size_t size) {
  const int fd = open(path, O_RDONLY);
  CHECK(fd >= 0);
  size_t length = 0;
  for (ssize_t count = 1; count > 0; length += count) {
    count = read(fd, buffer + length, size - length);
    CHECK(count >= 0 && length + count < size);
  }
  buffer[length] = '\0';
  CHECK(close(fd) == 0);
  return length;
}

// Has mvx compare bytes between the variants, where printing them would differ from run to run.
static inline void CompareBetweenVariants(const void* bytes, size_t size) {
  const int fd = open("/dev/null", O_WRONLY);
  CHECK(fd >= 0);
  CHECK(write(fd, bytes, size) == (ssize_t)size);
  CHECK(close(fd) == 0);
}
