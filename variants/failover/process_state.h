// What calls leave in a process that only the leader's kernel has, and that cannot be read from
// there in a handover. Each row of the table says what its call leaves (syscalls::Leaves). With
// failover, every variant notes that here, or makes the call too, so any of them can take over,
// even from a leader that has been killed.
#pragma once

#include <array>
#include <cstdint>

#include "variants/failover/cpu_times.h"
#include "variants/protocol/handover.h"

namespace variants {

struct Call;

// State that no follower can take over, and the call that has left it. Children inherit it.
struct Bar {
  protocol::Hindrance hindrance = protocol::Hindrance::kNone;
  std::uint32_t call = 0;
};

// A semaphore that the process has changed with SEM_UNDO. See semaphores.h.
struct SemaphoreUse {
  int set = 0;
  std::uint16_t number = 0;
  int balance = 0;
};

// It outlives execve.
struct ProcessState {
  Bar bar;
  CpuTimes own_times;
  CpuTimes childrens_times;
  std::uint32_t semaphore_count = 0;
  std::array<SemaphoreUse, 64> semaphores{};
};

// In all variants, after a call whose row leaves something that has to be noted.
[[gnu::noinline]] void note_state(Call& call, long result);

}  // namespace variants
