// How these programs check themselves. They print with dprintf, which has no buffer to lose.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum {
  // The first call at a site arrives by signal and rewrites it; later ones take the jump.
  kRounds = 3,
  kPageSize = 4096,
};

#define CHECK(condition) ((condition) ? (void)0 : Fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void Fail(const char* file, int line, const char* text) {
  dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, text, errno);
  _exit(1);
}
