#include "variants/memory/lone_leader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "interpose/address_space.h"
#include "variants/memory/backing.h"
#include "variants/memory/marks.h"
#include "variants/memory/new_code.h"
#include "variants/report/modules.h"

namespace variants {
namespace {

bool is_unprepared(const interpose::Mapping& mapping) {
  return (mapping.attributes.marks & kUnpreparedCode) != 0;
}

// The file may have been replaced since, or be out of reach.
std::uint32_t look_up_module(Replica& replica, const protocol::Module& module) {
  const ScopedDescriptor file(
      sys(SYS_openat, AT_FDCWD, module.path.data(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  sys(SYS_fstat, file.get(), &status);
  return module.identity == protocol::FileIdentity{status.st_dev, status.st_ino}
             ? look_up_file(replica, file.get())
             : Backing::kUnknownFile;
}

}  // namespace

BorrowedTurn::BorrowedTurn(const Replica& replica, bool is_needed)
    : is_held_(is_needed && is_lone_leader(replica)) {
  Nanoseconds waited = 0;
  if (is_held_) the_variant.run().turn.take(replica.slot(), false, waited);
}

BorrowedTurn::~BorrowedTurn() {
  if (is_held_) the_variant.run().turn.give_up_unused();
}

void prepare_lone_code(Replica& replica) {
  interpose::AddressMap& map = interpose::address_map();
  for (const protocol::Module& module : all_modules()) {
    const interpose::Mapping* mapping = map.find(module.start);
    if (mapping == nullptr || !is_unprepared(*mapping)) continue;
    const bool can_change = mapping->attributes.contents == interpose::Attributes::kChangedFile ||
                            mapping->attributes.shared;
    const std::uint32_t file = can_change ? Backing::kUnknownFile : look_up_module(replica, module);
    if (file != Backing::kUnknownFile) {
      const protocol::KnownFile& known = the_variant.run().known_files[file];
      if (known.needs_code_layout || known.needs_common_image)
        the_variant.run().is_immovable = true;
    }
    map.mark({module.start, module.end}, kUnpreparedCode, false);
    prepare_mapped_code(replica, file, module.start,
                        {module.file_offset, module.file_offset + (module.end - module.start)});
  }
  if (std::ranges::any_of(map.all(), is_unprepared)) prepare_unknown_code();
}

}  // namespace variants
