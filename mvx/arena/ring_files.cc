#include "mvx/arena/ring_files.h"

#include <set>
#include <utility>

#include "mvx/base/error.h"
#include "mvx/base/file.h"
#include "mvx/base/resources.h"
#include "mvx/base/shared_file.h"

namespace mvx {

const RingFiles::File* RingFiles::find(int shown) const {
  const struct stat status = status_of(shown);
  const auto found = files_.find(status.st_ino);
  return found != files_.end() && status_of(found->second.descriptor.get()).st_dev == status.st_dev
             ? &found->second
             : nullptr;
}

const RingFiles::File* RingFiles::find_by_slot(std::uint32_t slot) const {
  for (const auto& [inode, file] : files_) {
    if (file.slot == slot && file.generation == arena_.ring(slot).generation) return &file;
  }
  return nullptr;
}

Descriptor RingFiles::make(std::uint32_t slot, int parents) {
  const bool is_first = !std::exchange(has_first_, true);
  // An earlier request for this slot was not for the process that is now being made.
  for (auto& [inode, earlier] : files_) {
    if (earlier.slot == slot) earlier.slot = protocol::kMaxSlots;
  }
  const std::uint32_t slots = arena_.geometry().slot_count;
  Descriptor file;
  try {
    file = make_shared_file("mvx-arena-rings", arena_.settings().has_spill
                                                   ? protocol::RingPlace::spill_offset(slots)
                                                   : protocol::Geometry::ring_offset(slots));
  } catch (const Error&) {
    if (is_first) throw;
  }
  if (!file.valid() || (!is_first && !may_keep(file.get()))) return {};
  const std::uint64_t inode = status_of(file.get()).st_ino;
  Descriptor given = share_file(file, O_RDWR);
  const std::scoped_lock lock(mutex_);
  files_[inode] = {std::move(file), status_of(parents).st_ino, slot, arena_.ring(slot).generation};
  arena_.ring(slot).ring_file = inode;
  return given;
}

Descriptor RingFiles::of_child(std::uint32_t slot, int parents) const {
  const File* childs = find_by_slot(slot);
  if (childs == nullptr) return reopen(parents, O_RDONLY);
  // The parent may have ended by now, so its file need not be here any more.
  const struct stat shown = status_of(parents);
  return shown.st_ino == childs->parents &&
                 shown.st_dev == status_of(childs->descriptor.get()).st_dev
             ? share_file(childs->descriptor, O_RDONLY)
             : Descriptor();
}

Descriptor RingFiles::of_thread(std::uint32_t slot, int access) const {
  const std::scoped_lock lock(mutex_);
  const auto found = files_.find(arena_.ring(slot).ring_file);
  return found != files_.end() ? share_file(found->second.descriptor, access) : Descriptor();
}

Descriptor RingFiles::reopen(int shown, int access) const {
  const File* file = find(shown);
  return file != nullptr ? share_file(file->descriptor, access) : Descriptor();
}

bool RingFiles::belongs_to(std::uint32_t slot, int shown) const {
  const File* own = find_by_slot(slot);
  return find(shown) != nullptr && (own == nullptr || own == find(shown));
}

void RingFiles::tidy() {
  std::set<std::uint64_t> needed;
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    if (arena_.ring(slot).state != protocol::SlotState::kRetired || arena_.users_of(slot) != 0)
      needed.insert(arena_.ring(slot).ring_file);
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(files_, [&](const auto& entry) { return !needed.contains(entry.first); });
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    std::uint64_t inode = arena_.ring(slot).ring_file;
    if (!files_.contains(inode)) arena_.ring(slot).ring_file.compare_exchange_strong(inode, 0);
  }
}

}  // namespace mvx
