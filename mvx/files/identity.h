// Telling whether two names or descriptors stand for the same file.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>

namespace mvx::files {

// Nothing if there is no such file. Symbolic links are followed.
inline std::optional<struct stat> status_of(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

inline std::optional<struct stat> status_of(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 ? std::optional(status) : std::nullopt;
}

inline bool is_same_file(const std::optional<struct stat>& one,
                         const std::optional<struct stat>& other) {
  return one && other && one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

// Where an open file is, without symbolic links. Empty if it has no name.
inline std::filesystem::path real_path_of(int descriptor) {
  std::error_code nameless;
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), nameless);
  return is_same_file(status_of(path), status_of(descriptor)) ? path : std::filesystem::path();
}

}  // namespace mvx::files
