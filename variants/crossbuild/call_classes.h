// How closely two builds have to agree on each call or event. The table says that for a system
// call.
#pragma once

#include "variants/crossbuild/backlog.h"
#include "variants/engine/call.h"

namespace variants {

using syscalls::CallClass;

// Calls are in their canonical form. `detail` is an EntryDetail.
inline CallClass class_of(const protocol::Entry& entry, std::uint16_t detail) {
  using enum protocol::Pseudo;
  if (entry.is(kRdtsc) || entry.is(kRdtscp) || entry.is(kDetour) || entry.is(kPlaintext) ||
      entry.is(kSegmentLimit))
    return CallClass::kProbe;
  if (entry.is(kCpuid) || entry.is(kFunction) || entry.is(kNothing) || entry.is(kSharedAccess) ||
      (detail & protocol::kLoads) != 0)
    return CallClass::kOwn;
  return class_of(description_of(entry), entry.arguments);
}
inline CallClass class_of(const Record& record) { return class_of(record.entry, record.detail); }
inline CallClass class_of(const Call& call) { return class_of(call.entry(), call.detail); }

// A follower never looks past one of these, whatever the rules say.
inline bool is_fence(const protocol::Entry& entry) {
  if (entry.is_pseudo()) return true;
  const Description& row = description_of(entry);
  if (row.has(syscalls::kWaits)) return !row.does(Action::kSync);
  return row.does(Action::kExitThread, Action::kAccept) ||
         (syscalls::find_syscall(entry.number).family == syscalls::Family::kProcess &&
          row.has(syscalls::kSensitive));
}

}  // namespace variants
