// The key under which what is known about a file's contents may be kept.
#pragma once

#include <sys/stat.h>

#include <compare>

namespace mvx {

struct FileVersion {
  dev_t device;
  ino_t inode;
  time_t changed_seconds;
  long changed_nanoseconds;

  auto operator<=>(const FileVersion&) const = default;
};

inline FileVersion version_of(int file) {
  struct stat status{};
  fstat(file, &status);
  return {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace mvx
