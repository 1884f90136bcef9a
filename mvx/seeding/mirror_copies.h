// The mirrors that a seeded follower starts with.
#pragma once

#include "mvx/seeding/snapshot.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

// Of each file that the leader has mapped, the pages that it takes its followers to have. Its
// threads must be parked. Throws if a file cannot be read.
std::map<std::uint32_t, Snapshot::Mirror> copy_mirrors(const Supervisor& supervisor);

// A nameless file with the same contents and holes.
Descriptor copy_of_file(int file);

}  // namespace mvx
