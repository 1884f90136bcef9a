// An idle leader is often blocked in a read. If it is killed there, nobody could say whether the
// read had taken anything. So while it lasts, the start of the buffer holds a value that no data is
// likely to begin with, and the keeper looks whether that is still there.
#pragma once

#include "variants/engine/call.h"

namespace variants {

bool needs_read_marker(const AnyCall auto& call) {
  return call.description.does(Action::kRead) &&
         call.description.arguments[1].is(syscalls::Kind::kOutResult);
}

// For the time of the real call.
void place_read_marker(const Call& call);
void remove_read_marker(Replica& replica, long result);

// For the keeper: sets RingSlot::has_read_nothing for each thread of its process.
void inspect_read_markers();

}  // namespace variants
