// A set of files that one variant has in place of the machine's, or besides them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>

#include "mvx/base/descriptor.h"
#include "mvx/options/builds.h"
#include "variants/protocol/build.h"

namespace mvx {

class Overlay {
 public:
  struct Found {
    std::filesystem::path usual;  // Without symbolic links.
    std::filesystem::path real;
    bool is_own;  // Or else it is the machine's, and a link on the way or an entry in it is the
                  // overlay's.
  };

  // For a build with --overlay or --replace.
  explicit Overlay(const Build& build);

  void fill(protocol::FileFilter& filter) const;

  // What an absolute path stands for. Returns nothing if the overlay has no bearing on it.
  std::optional<Found> find(const std::filesystem::path& path, protocol::FileUse use) const;
  // The names that only the overlay has in one of the machine's folders.
  std::vector<std::filesystem::path> additions_to(const std::filesystem::path& usual) const;

 private:
  const std::filesystem::path* entry_for(const std::filesystem::path& usual,
                                         protocol::FileUse use) const;

  // The real path of each of its files, links and folders, by the usual one.
  std::map<std::filesystem::path, std::filesystem::path> entries_;
  // The usual paths of those that the machine did not have, by their folder.
  std::multimap<std::filesystem::path, std::filesystem::path> additions_;
  // The old file of --replace counts under any name. It is kept open, so that no other file can get
  // its inode.
  Descriptor replaced_;
  std::int64_t made_at_;
  bool goes_by_name_;  // So does a new file of its name, as an upgrade brings.
};

}  // namespace mvx
