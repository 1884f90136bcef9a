// How much more memory mvx and the program may use.
#pragma once

#include <cstdint>
#include <filesystem>

namespace mvx {

// The least that the machine, mvx's cgroup or any above it has left, in bytes. Cached files count
// as left. `root` is where /proc and /sys are.
std::uint64_t available_memory(const std::filesystem::path& root = "/");

}  // namespace mvx
