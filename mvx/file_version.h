// The key under which what is known about a file's contents may be kept.
#pragma once

#include <sys/stat.h>

#include <tuple>

namespace mvx {

// Its device, inode and time of last change.
using FileVersion = std::tuple<dev_t, ino_t, time_t, long>;

inline FileVersion version_of(int file) {
  struct stat status{};
  fstat(file, &status);
  return {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

}  // namespace mvx
