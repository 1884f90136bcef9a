// Changing code that other threads may be running. Needs the lock.
#pragma once

#include <sys/mman.h>

#include "interpose/jumps.h"

namespace interpose {

inline constexpr int kCodeProtection = PROT_READ | PROT_EXEC;

// The pages stay executable throughout, and a write of two bytes is atomic. They must be private
// and have the protection kCodeProtection.
bool write_code(Address address, Code bytes);

// Maps fresh code at a free, page-aligned address.
bool map_code(Range pages, Address address, Code bytes);

// While one exists, pages stay writable after a write, so that the next one there needs no call.
class CodeBatch {
 public:
  CodeBatch();
  CodeBatch(const CodeBatch&) = delete;
  CodeBatch& operator=(const CodeBatch&) = delete;
  ~CodeBatch();
};

}  // namespace interpose
