// What the kernel knows of a process, and a follower would have set for itself on the way.
#pragma once

#include <array>

#include "variants/protocol/seed.h"
#include "variants/state/replica.h"

namespace variants {

// The part that the process reads itself.
struct KernelState {
  std::array<std::int64_t, 8> options;  // Of prctl.
  std::int64_t personality;
  std::int64_t barriers;
  std::int64_t memory_locks;
};

KernelState read_kernel_state();
// This comes before the process has any of the leader's memory.
void keep_secrets(const KernelState& state);
// Returns false if the process could not be given all of it.
bool take_kernel_state(const KernelState& state);

// The part that the coordinator has planned. The first comes before the process makes its children.
void take_session(const protocol::PlannedProcess& plan);
void take_limits_and_credentials(const protocol::PlannedProcess& plan);

}  // namespace variants
