// Finding out which file a name or a descriptor stands for, opening it again, and reading it.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <optional>

#include "mvx/base/descriptor.h"

namespace mvx {

// Returns nothing if there is no such file. Symbolic links are followed.
inline std::optional<struct stat> status_of(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

// All fields are zero if the descriptor is not open.
inline struct stat status_of(int descriptor) {
  struct stat status{};
  if (descriptor >= 0) fstat(descriptor, &status);
  return status;
}

inline bool is_same_file(const std::optional<struct stat>& one,
                         const std::optional<struct stat>& other) {
  return one && other && one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

// The key under which facts about a file's contents may be cached.
struct FileVersion {
  dev_t device;
  ino_t inode;
  time_t changed_seconds;
  long changed_nanoseconds;

  auto operator<=>(const FileVersion&) const = default;
};

inline FileVersion version_of(int file) {
  const struct stat status = status_of(file);
  return {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

inline std::string proc_path_of(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

// What the kernel calls an open file: a path, or a description such as "pipe:[7]".
inline std::string link_of(int descriptor) {
  std::error_code not_open;
  return std::filesystem::read_symlink(proc_path_of(descriptor), not_open);
}

// Where an open file is, without symbolic links. Empty if it has no name.
inline std::filesystem::path real_path_of(int descriptor) {
  const std::string path = link_of(descriptor);
  return is_same_file(status_of(path), status_of(descriptor)) ? path : "";
}

// Unlike a duplicate, the result has a position, flags and locks of its own.
inline Descriptor reopen(int descriptor, int flags) {
  return Descriptor(open(proc_path_of(descriptor).c_str(), flags | O_CLOEXEC));
}

inline Descriptor duplicate(int descriptor) {
  return Descriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
}

// Any other kind of file is not opened at all, since a FIFO would block and a device might act.
inline Descriptor open_regular_file(const std::string& path) {
  const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!S_ISREG(status_of(place.get()).st_mode)) return {};
  return reopen(place.get(), O_RDONLY | O_NONBLOCK);
}

// Reads to the end of a file, or until it has more than `most` bytes. It asks for no size, so a
// pipe will do. Returns nothing, with errno set, if the file cannot be opened or read.
inline std::optional<std::string> read_file(const std::filesystem::path& path,
                                            std::size_t most = SIZE_MAX, int flags = 0) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOCTTY | O_CLOEXEC | flags));
  if (!file.valid()) return std::nullopt;
  std::string text;
  std::array<char, 16384> piece;
  for (ssize_t size = 1; size != 0 && text.size() <= most;) {
    size = read(file.get(), piece.data(), piece.size());
    if (size < 0 && errno != EINTR) return std::nullopt;
    if (size > 0) text.append(piece.data(), size);
  }
  return text;
}

}  // namespace mvx
