// The checkpoint with which a recording of `--record-last` starts.
#pragma once

#include "mvx/recording/reader.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx::recording {

// Reads it, and has each follower seeded from it. Throws if it is damaged, or if a follower is of
// another build.
Checkpoint seed_from_checkpoint(Supervisor& supervisor, Reader& reader);

}  // namespace mvx::recording
