// The labels of gate.S, and the mailbox.
#pragma once

#include "interpose/thread.h"

#pragma GCC visibility push(hidden)
extern "C" {
extern const char mvx_isolated_gate[], mvx_isolated_gate_spilled[], mvx_isolated_gate_entered[];
extern const char mvx_isolated_exit[], mvx_isolated_exit_end[];
extern const char mvx_back_to_guest[], mvx_back_to_guest_end[];
extern const char mvx_trespass[], mvx_checked_xrstor[], mvx_resume[];
}
#pragma GCC visibility pop

namespace interpose {

// Any of the program's threads may change it at any time, so each value is read once.
template <typename T = std::uint64_t>
volatile T& in_mailbox(const Thread& thread, std::size_t offset) {
  return *reinterpret_cast<T*>(address_of(&thread) + THREAD_MAILBOX + offset);
}

}  // namespace interpose
