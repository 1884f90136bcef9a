// `mvx join --at-exec`. Such a follower is seeded as a copy, and each of its processes turns into
// the other build where the leader's executes the program.
#pragma once

#include <span>

#include "variants/engine/call.h"

namespace variants {

// For a follower's execve that has worked in the leader.
bool switches_build(const Call& call);

// These put the build's words in, and return how many there are then. `words` has `count` pointers
// to the program's, and room for more.
std::size_t switch_arguments(std::span<Address> words, std::size_t count);
std::size_t switch_variables(std::span<Address> words, std::size_t count);

}  // namespace variants
