// How closely two builds have to agree on each call.
#pragma once

#include "variants/builds/backlog.h"
#include "variants/call.h"

namespace variants {

enum class CallClass {
  kOwn,    // Each manages its own memory, libraries and handlers. Never compared.
  kHint,   // The same, but a follower need not even make it.
  kClock,  // Either may make more of these. Where both do, the follower gets the leader's result.
  kProbe,  // So with all that only looks: ids, randomness, stat, opening a file to read it.
  kWake,   // So with a futex wake.
  kSleep,  // So with a futex wait or a sleep, though the leader's takes time.
  kRead,   // These two may be cut differently.
  kWrite,
  kStrict,  // Both make it, in the same order.
};

const syscalls::Description& description_of(const protocol::Entry& entry);

// Calls are in their canonical form. `detail` is an EntryDetail.
CallClass class_of(const protocol::Entry& entry, std::uint16_t detail);
inline CallClass class_of(const Record& record) { return class_of(record.entry, record.detail); }
inline CallClass class_of(const Call& call) { return class_of(call.entry(), call.detail); }

// A follower never looks past one of these, whatever the rules say.
bool is_fence(const protocol::Entry& entry);

// Whether it takes or gives up a lock on a file.
bool locks(const protocol::Entry& entry);

bool opens_for_reading(int flags);
// Where pipe and socketpair put their descriptors, and 0 for other calls.
Address pair_made_by(const Call& call);

}  // namespace variants
