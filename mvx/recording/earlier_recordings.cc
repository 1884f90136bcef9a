#include "mvx/recording/earlier_recordings.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <charconv>
#include <ctime>
#include <functional>
#include <map>

#include "mvx/base/descriptor.h"
#include "mvx/recording/format.h"

namespace mvx::recording {
namespace {

namespace fs = std::filesystem;

fs::path path_aside(const fs::path& path, std::uint64_t number, const struct stat& status) {
  tm time{};
  gmtime_r(&status.st_mtim.tv_sec, &time);
  std::array<char, 32> stamp{};
  strftime(stamp.data(), stamp.size(), "%Y%m%dT%H%M%SZ", &time);
  return fmt::format("{}.{}.{}", path.native(), number, stamp.data());
}

// The regular files that have the name which move_aside would give them, by falling number.
using FilesAside = std::multimap<std::uint64_t, EarlierRecording, std::greater<>>;

FilesAside find_files_aside(const fs::path& path) {
  const std::string prefix = path.filename().native() + ".";
  FilesAside found;
  std::error_code error;
  for (fs::directory_iterator entry(path.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (!name.starts_with(prefix)) continue;
    std::uint32_t number = 0;
    std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
    struct stat status{};
    if (lstat(entry->path().c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        entry->path() == path_aside(path, number, status))
      found.emplace(number, EarlierRecording{entry->path(), status});
  }
  return found;
}

bool starts_as_recording(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  decltype(FileHeader::magic) magic{};
  return read(file.get(), magic.data(), magic.size()) == std::ssize(magic) &&
         magic == FileHeader{}.magic;
}

}  // namespace

fs::path move_aside(const fs::path& path, const struct stat& status) {
  const FilesAside others = find_files_aside(path);
  for (std::uint64_t number = others.empty() ? 1 : others.begin()->first + 1;; ++number) {
    fs::path aside = path_aside(path, number, status);
    // Not every file system has RENAME_NOREPLACE, so an empty file claims the name first.
    if (!Descriptor(open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0)).valid()) {
      if (errno == EEXIST) continue;
      return {};
    }
    if (rename(path.c_str(), aside.c_str()) == 0) return aside;
    const int error = errno;
    unlink(aside.c_str());
    errno = error;
    return {};
  }
}

std::vector<EarlierRecording> list_earlier_recordings(const fs::path& path) {
  std::vector<EarlierRecording> recordings;
  for (const auto& [number, file] : find_files_aside(path)) {
    if (starts_as_recording(file.path)) recordings.push_back(file);
  }
  return recordings;
}

}  // namespace mvx::recording
