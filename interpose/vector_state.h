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
bool restore_vector_state(Address area);
void reset_vector_state();

// For when other code than the monitor's runs in its place. `area` starts zeroed, and nothing else
// writes to it.
void stash_vector_state(Address area);
void unstash_vector_state(Address area);

}  // namespace interpose
