// Keeping a process from the shared memory that it has no lease of, by the pages' protection.
//
// The leader records each change, and its followers make the same one. So they fault at the very
// instruction at which it has.
#pragma once

#include <sys/mman.h>

#include "variants/state/replica.h"

namespace variants {

inline constexpr int kAnyAccess = PROT_READ | PROT_WRITE | PROT_EXEC;

inline constinit bool access_is_limited = false;

// Changes what the process may do with the shared memory in `range`. With all addresses, no access
// begins the limits and any access ends them.
void limit_access(Replica& replica, Range range, int allowed);

// The largest range around `address` in which the same is allowed, and what that is.
struct AccessLimit {
  Range range;
  int allowed;
};
AccessLimit access_limit_at(Address address);

// Calls `visit(range, protection)` for each part of a mapping, with the protection that is left.
void for_each_limited_part(const interpose::Mapping& mapping, auto visit) {
  const int protection = mapping.attributes.protection;
  if (!access_is_limited || !mapping.attributes.shared || mapping.attributes.tag == 0)
    return visit(mapping.range, protection);
  for (Address start = mapping.range.start; start < mapping.range.end;) {
    const AccessLimit limit = access_limit_at(start);
    const Address end = std::min(limit.range.end, mapping.range.end);
    // A page that can be written can be read.
    visit(Range{start, end},
          (protection == PROT_NONE ? 0 : protection | PROT_READ) & limit.allowed);
    start = end;
  }
}

// Whether nothing but a limit denies this access, which is one of the PROT_ bits.
bool is_beyond_limit(Address address, int access);

}  // namespace variants
