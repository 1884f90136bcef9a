// Which pages of a large file the followers' mirrors have, and sending the others.
//
// A small or empty file is sent whole when it is first mapped. Of any other, a page is sent once,
// when some process is about to use it. From then on the followers keep it in step themselves. What
// the file grows by comes from writes, which they repeat.
//
// All of this needs the shared turn.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// Whether a page is sent only once the leader touches it, and not as soon as it is mapped. That is
// too late for a follower that may touch other pages: another build, one that goes on after the
// leader's death, or one whose threads run in another order.
inline bool fills_lazily() { return !settings().tracks_descriptors() && !settings().relaxed; }

// The pages from `offsets.start` on that are all filled or all not, as far as `offsets.end`.
struct FillRun {
  Range offsets;
  bool is_filled;
};
FillRun first_fill_run(std::uint32_t mirror, Range offsets);

// Sends the pages that are not filled yet, from the file or from where the caller can read them.
void fill_from_file(Replica& replica, std::uint32_t mirror, Range offsets, int descriptor);
void fill_from_memory(Replica& replica, std::uint32_t mirror, Range offsets, Address origin);

// For a follower.
void take_fill(const Replica& replica, const protocol::PageFill& fill);

}  // namespace variants
