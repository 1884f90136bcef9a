#include "mvx/overlay/overlay.h"

#include <deque>

#include "mvx/base/file.h"
#include "mvx/base/system.h"
#include "mvx/base/text.h"

namespace mvx {
namespace {

namespace fs = std::filesystem;
using protocol::FileUse;

constexpr int kMostLinks = 40;  // As in the kernel.

// A package manager leaves the configuration and the state that are there as they are.
bool belongs_to_operator(const fs::path& usual) {
  return starts_with_any(usual.native(), {"/etc/", "/var/"});
}

}  // namespace

Overlay::Overlay(const Build& build)
    : made_at_(nanoseconds_on(CLOCK_REALTIME)), goes_by_name_(build.is_at_exec) {
  if (!build.replaced.empty()) {
    entries_[build.replaced] = build.replacement;
    replaced_ = Descriptor(open(build.replaced.c_str(), O_PATH | O_CLOEXEC));
    return;
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
           build.overlay, fs::directory_options::skip_permission_denied)) {
    // A package may have in /lib what the machine, through a link, has in /usr/lib.
    const fs::path given = "/" / entry.path().lexically_relative(build.overlay);
    std::error_code error;
    const fs::path folder = fs::weakly_canonical(given.parent_path(), error);
    const bool is_folder = entry.is_directory(error) && !entry.is_symlink(error);
    if (!folder.empty() && (!is_folder || !fs::is_directory(given, error)))
      entries_[folder / given.filename()] = entry.path();
  }
  for (const auto& [usual, real] : entries_) {
    std::error_code error;
    if (!fs::exists(fs::symlink_status(usual, error)) &&
        fs::is_directory(usual.parent_path(), error))
      additions_.emplace(usual.parent_path(), usual);
  }
}

void Overlay::fill(protocol::FileFilter& filter) const {
  const auto add_identity = [&](const fs::path& path) {
    if (const std::optional<struct stat> status = status_of(path))
      filter.add(protocol::FileIdentity{status->st_dev, status->st_ino});
  };
  for (const auto& [usual, real] : entries_) {
    filter.add(std::string_view(usual.filename().native()));
    add_identity(usual);
  }
  for (const auto& [folder, usual] : additions_) add_identity(folder);
}

std::vector<fs::path> Overlay::additions_to(const fs::path& usual) const {
  std::vector<fs::path> names;
  for (auto [addition, end] = additions_.equal_range(usual); addition != end; ++addition) {
    std::error_code error;
    if (!fs::exists(fs::symlink_status(addition->second, error)) &&
        entry_for(addition->second, FileUse::kLook) != nullptr)
      names.push_back(addition->second.filename());
  }
  return names;
}

// A file that has been installed or written since the overlay was made is the newer one.
const fs::path* Overlay::entry_for(const fs::path& usual, FileUse use) const {
  struct stat machines{};
  const bool exists = lstat(usual.c_str(), &machines) == 0;
  if (replaced_.valid()) {
    return is_same_file(machines, status_of(replaced_.get())) ||
                   (goes_by_name_ && entries_.contains(usual))
               ? &entries_.begin()->second
               : nullptr;
  }
  const auto entry = entries_.find(usual);
  std::error_code error;
  if (entry == entries_.end() || !fs::exists(fs::symlink_status(entry->second, error)))
    return nullptr;
  const bool stays = S_ISDIR(machines.st_mode) || to_nanoseconds(machines.st_ctim) >= made_at_ ||
                     (use != FileUse::kRun && belongs_to_operator(usual));
  return exists && stays ? nullptr : &entry->second;
}

std::optional<Overlay::Found> Overlay::find(const fs::path& path, FileUse use) const {
  Found found{"/", "/", false};
  bool has_own_link = false;
  std::deque<fs::path> rest(path.begin(), path.end());
  for (int links = 0; !rest.empty();) {
    const fs::path name = std::move(rest.front());
    rest.pop_front();
    if (name.empty() || name == ".") continue;
    const fs::path usual = name == ".." ? found.usual.parent_path() : found.usual / name;
    // These would be about the coordinator.
    if (usual == "/proc" || usual == "/dev/fd") return std::nullopt;
    const fs::path* own = entry_for(usual, use);
    const fs::path& real = own != nullptr ? *own : usual;
    std::error_code no_link;
    const fs::path target = fs::read_symlink(real, no_link);
    if (no_link || (rest.empty() && use == FileUse::kLookAtLink)) {
      found = {usual, real, own != nullptr};
    } else if (++links > kMostLinks) {
      return std::nullopt;
    } else {
      has_own_link |= own != nullptr;
      rest.insert(rest.begin(), target.begin(), target.end());
    }
  }
  const bool lists = use == FileUse::kList || use == FileUse::kRead;
  return found.is_own || has_own_link || (lists && !additions_to(found.usual).empty())
             ? std::optional(found)
             : std::nullopt;
}

}  // namespace mvx
