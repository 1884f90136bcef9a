// The files that followers map: descriptors of installed files, and each follower's mirrors.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "mvx/base/descriptor.h"
#include "mvx/base/file.h"
#include "mvx/elf/usual_sites.h"
#include "mvx/options/options.h"
#include "variants/protocol/arena.h"

namespace mvx {

class FileStore {
 public:
  FileStore(protocol::Run& run, const RunOptions& options);

  // Adds a file that the leader has mapped to the run's known files.
  void offer(Descriptor file);

  // For the thread that reads a recording.
  void add_recorded(std::uint32_t index, const protocol::KnownFile& known, Descriptor contents);
  void add_symbols(protocol::FileIdentity identity, Descriptor contents);
  // For any thread. Invalid if the recording has no such file.
  Descriptor recorded_file(protocol::FileIdentity identity) const;

  // If set, this is called for each new known file, with its contents if a replay would need them.
  std::function<void(std::uint32_t index, Descriptor contents)> on_new_file;

  // Each returns -1 if there is no such file.
  int known_file(std::uint32_t index) const;
  int mirror(unsigned variant, std::uint32_t index, std::uint32_t generation);

  // A follower's own file for a path, opened anew.
  Descriptor private_copy(unsigned variant, const std::string& path);
  // Frees a follower's mirrors and its private copies.
  void drop_mirrors(unsigned variant);

  // The real file behind a mirror, for failover and for snapshots. The last of these closes those
  // that the leader has unmapped.
  void add_source(std::uint32_t index, std::uint32_t generation, Descriptor file);
  int source(std::uint32_t index) const;
  void tidy_sources(const protocol::Arena& arena);
  // Takes the place of the follower's mirror.
  void adopt_mirror(unsigned variant, std::uint32_t index, std::uint32_t generation,
                    Descriptor file);
  // Gives a leader that is about to follow its mirrors, with what the real files hold.
  void fill_mirrors(unsigned variant, const protocol::Arena& arena);

 private:
  struct Mirror {
    std::uint32_t generation = 0;
    Descriptor file;
  };

  // Finds the functions to detour and the instructions to patch.
  protocol::KnownFile examine(int file, const ElfFile& elf) const;

  protocol::Run& run_;
  const RunOptions& options_;
  UsualSites usual_sites_;

  std::int64_t first_tick_;   // No file that the run writes gets an earlier time.
  mutable std::mutex mutex_;  // For the known files.
  std::map<std::uint32_t, Descriptor> known_files_;
  std::set<FileVersion> turned_down_;
  bool has_said_full_ = false;
  std::map<std::pair<std::uint64_t, std::uint64_t>, Descriptor> symbols_;
  std::map<unsigned, std::map<std::uint32_t, Mirror>> mirrors_;
  std::map<std::uint32_t, Mirror> sources_;
  std::map<unsigned, std::map<std::string, Descriptor>> private_copies_;
};

}  // namespace mvx
