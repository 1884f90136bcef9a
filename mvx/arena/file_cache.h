// What the coordinator has found out about files with code, kept for later runs that have the same
// quirks. It lies in memory that children share, since each of those runs is a process of its own.
// Only one of them may run at a time.
#pragma once

#include <memory>

#include "mvx/base/file.h"
#include "mvx/elf/detour_finder.h"

namespace mvx {

class FileCache {
 public:
  FileCache();

  // Null if there is none.
  const protocol::KnownFile* find(FileVersion version, Needs needs) const;
  // Does nothing once it is full.
  void add(FileVersion version, Needs needs, const protocol::KnownFile& known) const;

 private:
  struct Table;
  std::shared_ptr<Table> table_;
};

}  // namespace mvx
