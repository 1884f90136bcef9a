#include "mvx/arena/file_cache.h"

#include <sys/mman.h>

#include <atomic>

#include "mvx/base/error.h"

namespace mvx {

struct FileCache::Table {
  struct Row {
    FileVersion version;
    Needs needs;
    protocol::KnownFile known;
  };

  std::atomic<std::size_t> count;  // It goes up last, in case the run is killed.
  std::array<Row, 512> rows;
};

FileCache::FileCache() {
  void* memory =
      mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw_errno("cannot map shared memory");
  table_ = {static_cast<Table*>(memory), [](Table* table) { munmap(table, sizeof(Table)); }};
}

const protocol::KnownFile* FileCache::find(FileVersion version, Needs needs) const {
  for (const Table::Row& row : std::span(table_->rows).first(table_->count)) {
    if (row.version == version && row.needs == needs) return &row.known;
  }
  return nullptr;
}

void FileCache::add(FileVersion version, Needs needs, const protocol::KnownFile& known) const {
  if (table_->count == table_->rows.size()) return;
  table_->rows.at(table_->count) = {version, needs, known};
  ++table_->count;
}

}  // namespace mvx
