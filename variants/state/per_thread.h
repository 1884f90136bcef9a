// Variables of which each thread has its own copy, so that a feature can keep its state to itself.
//
// The monitor cannot use thread_local, since %fs is the program's. This works as the kernel's
// per-CPU variables do: the linker gathers the variables in one section, each thread gets a copy of
// that section, and a variable is found in the copy at its offset in the original.
#pragma once

#include <array>

#include "variants/state/vocabulary.h"

#define MVX_PER_THREAD [[gnu::section("mvx_per_thread"), gnu::used]] constinit

// The linker defines these for any section whose name is an identifier.
extern "C" [[gnu::visibility("hidden")]] std::byte __start_mvx_per_thread[];
extern "C" [[gnu::visibility("hidden")]] std::byte __stop_mvx_per_thread[];

namespace variants {

// A thread's copy of all such variables. A new one has their initial values.
class ThreadVariables {
 public:
  ThreadVariables() {
    const std::size_t size = address_of(__stop_mvx_per_thread) - address_of(__start_mvx_per_thread);
    if (size > bytes_.size()) fail("the monitor's per-thread variables do not fit");
    __builtin_memcpy(bytes_.data(), __start_mvx_per_thread, size);
  }

  void* copy_of(const void* original) const {
    return &bytes_[address_of(original) - address_of(__start_mvx_per_thread)];
  }

 private:
  alignas(64) mutable std::array<std::byte, 9728> bytes_;
};

// Define one with MVX_PER_THREAD. A new thread or process starts with the initial value, unless a
// hook at stage::Inheriting gives it another.
template <typename T>
class PerThread {
 public:
  T& of(const ThreadVariables& thread) const { return *static_cast<T*>(thread.copy_of(this)); }

 private:
  T initial_{};
};

}  // namespace variants
