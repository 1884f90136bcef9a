// The files that have been moved aside to make way for a new recording. Each is called
// NAME.NUMBER.TIME, where the numbers rise and the time is that of the file's last change.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <vector>

namespace mvx::recording {

// Renames the regular file at `path`, which has no symbolic links in it, and replaces nothing.
// Returns the new path, or an empty one with errno set.
std::filesystem::path move_aside(const std::filesystem::path& path, const struct stat& status);

struct EarlierRecording {
  std::filesystem::path path;
  struct stat status;
};

// Those of `path`, newest first. A file counts only if it starts as a recording does and the time
// in its name is its own, which a user's file of a similar name does not pass.
std::vector<EarlierRecording> list_earlier_recordings(const std::filesystem::path& path);

}  // namespace mvx::recording
