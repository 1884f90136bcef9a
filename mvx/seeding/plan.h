// Planning a seeded follower's processes, from what the kernel says of the leader's.
#pragma once

#include <vector>

#include "mvx/process/process_table.h"
#include "mvx/supervisor/supervisor.h"
#include "variants/protocol/seed.h"

namespace mvx {

// They must be parked. Throws if one is gone.
std::vector<protocol::PlannedProcess> plan_processes(const Supervisor& supervisor);

// In bytes: what they have in memory, apart from files.
std::uint64_t resident_size_of_leader(const Supervisor& supervisor);

}  // namespace mvx
