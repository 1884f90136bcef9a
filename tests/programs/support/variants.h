// Ways for identical programs to behave differently in each variant, under disjoint layouts.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/support/io.h"

// Whether a listing in the format of /proc/PID/maps has a readable mapping at `address`.
static inline bool ListsAddress(const char* listing, uintptr_t address) {
  for (const char* line = listing; *line != '\0'; line = strchr(line, '\n') + 1) {
    char* rest = NULL;
    const uintptr_t start = strtoul(line, &rest, 16);
    if (*rest != '-') continue;
    const uintptr_t end = strtoul(rest + 1, &rest, 16);
    if (start <= address && address < end) return rest[1] == 'r';
  }
  return false;
}

// Every variant reads the leader's smaps, in which a follower does not find its own data.
static inline bool IsFollower(void) {
  static char smaps[1 << 20];
  ReadFile("/proc/self/smaps", smaps, sizeof smaps);
  return !ListsAddress(smaps, (uintptr_t)smaps);
}

// Lets the leader run well ahead: a follower first works for a while without making a call.
static inline void LagIfFollower(void) {
  if (!IsFollower()) return;
  for (long step = 0; step < 300 * 1000 * 1000; ++step) __asm__ volatile("");
}

// A value that differs between variants, as uninitialised memory does.
static inline uint32_t Garbage(void) {
  return (uint32_t)((uintptr_t)__builtin_frame_address(0) >> 32) | 1;
}

// Fills a struct with Garbage, so that whatever is not assigned afterwards differs.
static inline void Scribble(void* memory, size_t size) {
  const uint32_t garbage = Garbage() * 0x9e3779b1U;
  for (size_t i = 0; i < size; ++i) ((unsigned char*)memory)[i] = garbage >> (i % 4 * 8);
}
