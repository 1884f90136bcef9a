// The lock on the monitor's state for an address space: threads, mappings, patches, signal actions
// and hidden descriptors. A signal handler takes it only if it has interrupted the program's own
// code.
#pragma once

#include <linux/futex.h>

#include <atomic>
#include <cstdint>

#include "interpose/kernel.h"

namespace interpose {

class Lock {
 public:
  void lock() {
    std::uint32_t state = kFree;
    if (state_.compare_exchange_strong(state, kHeld, std::memory_order_acquire)) return;
    while (state_.exchange(kContended, std::memory_order_acquire) != kFree) {
      sys(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, kContended, nullptr);
    }
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kContended) {
      sys(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
    }
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kHeld = 1;
  static constexpr std::uint32_t kContended = 2;

  std::atomic<std::uint32_t> state_ = kFree;
};

inline constinit Lock the_lock;

}  // namespace interpose
