// The files that hold the rings' data: one for each of the program's processes, in all variants.
//
// A process proves which one it is by showing its file. It gets another only for a child of its
// own, so one that has been hijacked reaches no other's data, whatever it claims.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "mvx/base/descriptor.h"
#include "variants/protocol/arena.h"

namespace mvx {

class RingFiles {
 public:
  explicit RingFiles(const protocol::Arena& arena) : arena_(arena) {}

  // For the leader's process that is about to be made in `slot`. Invalid if mvx is short of
  // descriptors, and the child then shares its parent's. The first process has no parent.
  Descriptor make(std::uint32_t slot, int parents);
  // For the same process in a follower. `parents` is the parent's file, which it shows as proof.
  Descriptor of_child(std::uint32_t slot, int parents) const;
  // The file of the thread in `slot`, for one that is trusted with it. Any thread may call this.
  Descriptor of_thread(std::uint32_t slot, int access) const;
  Descriptor reopen(int shown, int access) const;

  bool belongs_to(std::uint32_t slot, int shown) const;

  // Closes the files that nobody will read any more.
  void tidy();

 private:
  struct File {
    Descriptor descriptor;
    std::uint64_t parents;
    std::uint32_t slot;
    std::uint32_t generation;
  };

  const File* find(int shown) const;
  const File* find_by_slot(std::uint32_t slot) const;

  const protocol::Arena& arena_;
  bool has_first_ = false;
  mutable std::mutex mutex_;             // The main thread takes it only to change the map.
  std::map<std::uint64_t, File> files_;  // By inode.
};

}  // namespace mvx
