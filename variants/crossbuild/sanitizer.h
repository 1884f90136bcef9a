// A follower that is built with a sanitizer.
//
// The sanitizers read their options from /proc/self/environ, so the follower gets a copy of that
// with ours added, and the program's own environment stays as it is. One option names a log. When
// that is opened the thread stops following, writes its message there, and is reported when it is
// done.
#pragma once

#include <optional>

#include "variants/engine/call.h"
#include "variants/protocol/messages.h"

namespace variants {

// For a private openat. Returns a real descriptor, or nothing if the path is another.
std::optional<long> open_environment(const Call& call);

// Handles the call, and returns true, if the thread is no longer following.
bool finish_privately(Call& call);

// ASan looks at a buffer only after it has been written. So a write that has diverged seems to
// succeed in such a follower, and its report waits until the next call that matters. Returns if it
// is not one.
void put_off_report(const Call& call, const Message& message);

}  // namespace variants
