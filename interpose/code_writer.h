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

// Swaps the pages for a file with the new contents. This works under a policy that forbids making
// memory executable, such as PR_SET_MDWE, and is atomic across cache lines.
bool map_through_file(Range pages, bool keep_contents, Address address, Code bytes);

// For code that has not run yet. While one exists, writes need not be atomic, and pages stay
// writable after one, so that the next there needs no call.
class CodeBatch {
 public:
  CodeBatch();
  CodeBatch(const CodeBatch&) = delete;
  CodeBatch& operator=(const CodeBatch&) = delete;
  ~CodeBatch();
};

}  // namespace interpose
