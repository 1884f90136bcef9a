// What the monitor knows of a thread and its process, and has to know after execve too. It goes as
// arguments of the new monitor: one for the state, and one for each seccomp filter.
#pragma once

#include <span>

#include "interpose/loader.h"
#include "variants/replica.h"
#include "variants/sandbox/exec_rules.h"

namespace variants {

// Enough for the arguments of the longest chain of filters that the kernel accepts.
inline constexpr std::size_t kRoomForExecState = 2 * interpose::kMiB;

// Writes the arguments' text into `room` and their addresses into `words`. Returns how many they
// are.
std::size_t save_exec_state(const Replica& replica, const Label& label, std::span<char> room,
                            std::span<Address> words);

// Returns the label that the program is to run under.
Label restore_exec_state(Replica& replica, interpose::Strings arguments);

}  // namespace variants
