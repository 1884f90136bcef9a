#include "mvx/files/descriptor_paths.h"

#include <fcntl.h>
#include <unistd.h>

#include "mvx/base/error.h"
#include "mvx/base/file.h"

namespace mvx::files {
namespace {

namespace fs = std::filesystem;

// The kernel follows no more than these.
constexpr int kMostLinks = 40;

// All descriptors that mvx opens for itself are closed on exec, and no inherited one is.
bool is_inherited_output(int descriptor) {
  return fcntl(descriptor, F_GETFD) == 0 && (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

bool lists_own_descriptors(const fs::path& folder) {
  std::error_code missing;
  const fs::path real = fs::canonical(folder, missing);
  return !missing && (real == fs::canonical("/proc/self/fd", missing) ||
                      real == fs::canonical("/proc/thread-self/fd", missing));
}

std::optional<int> descriptor_behind(const fs::path& given) {
  fs::path path = fs::path(".") / given;
  for (int links = 0; links < kMostLinks; ++links) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(path, no_link);
    if (no_link) break;
    if (lists_own_descriptors(path.parent_path())) return std::stoi(path.filename());
    path = path.parent_path() / target;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> output_descriptor_behind(const fs::path& path, std::string_view what) {
  const std::optional<int> descriptor = descriptor_behind(path);
  if (descriptor && !is_inherited_output(*descriptor)) throw_errno(what, EBADF);
  return descriptor;
}

std::optional<int> standard_stream_into(const fs::path& path) {
  const std::optional<struct stat> status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_inherited_output(stream) && is_same_file(status, status_of(stream))) return stream;
  }
  return std::nullopt;
}

}  // namespace mvx::files
