// The x87 and vector registers. The monitor's own code leaves them alone.
#pragma once

#include <cstdint>

#include "interpose/thread.h"

namespace interpose {

// Learns what the CPU has. Must run before CPUID is set to trap.
void measure_vector_state();

// In the program's memory, and in the form of a signal frame. Both return false for a bad area.
std::uint32_t saved_vector_state_size();
bool save_vector_state(Address area);
bool restore_vector_state(Address area, std::uint64_t features = UINT64_MAX);
void reset_vector_state();
// The same in the monitor's memory.
void save_own_vector_state(void* area);
bool restore_own_vector_state(const void* area);

// These two are for isolation. The second does XRSTOR for the code that a signal has interrupted,
// whose state is in `frame`.
bool set_saved_rights(Address area, std::uint32_t rights);
bool restore_into_frame(Address frame, Address area, std::uint64_t features);

// For when other code than the monitor's runs in its place. `area` starts zeroed, and nothing else
// writes to it.
void stash_vector_state(Address area);
void unstash_vector_state(Address area);

}  // namespace interpose
