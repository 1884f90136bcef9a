// How a test program checks itself and says what it saw.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
  // The first call at a site arrives by signal and rewrites it; later ones take the jump.
  kRounds = 3,
  kPageSize = 4096,
  kSkipStatus = 77,
};

#define CHECK(condition) ((condition) ? (void)0 : Fail(__FILE__, __LINE__, #condition))
#define CHECK_FAILS(call, error) CHECK((long)(call) == -1 && errno == (error))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Like glibc's TEMP_FAILURE_RETRY, which musl lacks.
#define DESPITE_SIGNALS(call)                                    \
  ({                                                             \
    long result_;                                                \
    while ((result_ = (call)) == -1 && errno == EINTR) continue; \
    result_;                                                     \
  })

__attribute__((noreturn)) static inline void Fail(const char* file, int line, const char* text) {
  dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, text, errno);
  _exit(1);
}

// Prints a line with one unbuffered write, so that neither fork nor a crash repeats or loses it.
__attribute__((format(printf, 1, 2))) static inline void Say(const char* format, ...) {
  char line[512];
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  CHECK(length >= 0 && length < (int)sizeof line);
  line[length] = '\n';
  CHECK(write(STDOUT_FILENO, line, length + 1) == length + 1);
}

// Ends a program that needs something which this machine lacks.
__attribute__((noreturn)) static inline void Skip(const char* reason) {
  Say("%s", reason);
  _exit(kSkipStatus);
}
