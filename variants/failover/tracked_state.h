// What every variant keeps track of in each process, so that it could take over. It outlives
// execve.
#pragma once

#include <array>

#include "variants/state/replica.h"

namespace variants {

struct CpuCounter {
  Nanoseconds seen = 0;
  Nanoseconds offset = 0;
};

struct CpuTimes {
  CpuCounter total;
  CpuCounter user;
  CpuCounter system;
};

using protocol::Blocker;

// A semaphore that the process has changed with SEM_UNDO. See semaphores.h.
struct SemaphoreUse {
  int set = 0;
  std::uint16_t number = 0;
  int balance = 0;
};

struct TrackedState {
  // Children inherit these two.
  Blocker blocker;
  bool lacks_context = false;  // This follower is not in the leader's root folder and namespaces.
  CpuTimes own_times;
  CpuTimes childrens_times;
  std::uint32_t semaphore_count = 0;
  std::array<SemaphoreUse, 64> semaphores{};
};

TrackedState& tracked_state(const ThreadVariables& first_thread);
inline TrackedState& tracked_state(const Replica& replica) {
  return tracked_state(static_cast<const ThreadVariables&>(*replica.process->first));
}

}  // namespace variants
