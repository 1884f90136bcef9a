#include "variants/seeding/restored_memory.h"

#include "interpose/address_space.h"
#include "interpose/protection.h"
#include "variants/failover/mappings.h"
#include "variants/memory/backing.h"
#include "variants/memory/marks.h"
#include "variants/memory/outside_stores.h"
#include "variants/seeding/saved_memory.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::Attributes;
using interpose::Mapping;

// So much is read at once, and is still in the cache when its pointers are moved.
constexpr std::size_t kPieceSize = 256 * kKiB;

long map_at(const Mapping& mapping, int flags, int file) {
  const auto& [range, attributes] = mapping;
  flags |= MAP_FIXED_NOREPLACE | MAP_NORESERVE | (attributes.shared ? MAP_SHARED : MAP_PRIVATE) |
           (file < 0 ? MAP_ANONYMOUS : 0);
  return interpose::map_pages(range, attributes.protection, flags, file,
                              file < 0 ? 0 : range.start - attributes.origin);
}

// Several processes may do this at once, so it must never make the file shorter.
void extend_to_hold(int file, const Mapping& mapping) {
  sys(SYS_fallocate, file, 0, mapping.range.end - mapping.attributes.origin - 1, 1);
}

long map_again(const Replica& replica, const SavedMapping& saved) {
  const Mapping& mapping = saved.mapping;
  const Attributes& attributes = mapping.attributes;
  const std::uint32_t mirror = attributes.tag - 1;
  if (mirror < protocol::kMaxMirrors &&
      (attributes.shared || attributes.contents == Attributes::kFile)) {
    const int file = mirror_descriptor(replica, mirror, saved.key);
    if (attributes.contents < Attributes::kFile)
      extend_to_hold(file, mapping);  // A System V segment.
    note_mirror_in_use(mirror);
    return map_at(mapping, 0, file);
  }
  if (attributes.shared) {
    Message request = make_message(replica, Topic::kFetchSharedMemory);
    request.offset = key_of_shared_memory(attributes.tag) = saved.key;
    const ScopedDescriptor file(fetch(request));
    extend_to_hold(file.get(), mapping);
    return map_at(mapping, 0, file.get());
  }
  if (attributes.contents >= Attributes::kFirstKnownFile)
    return map_at(mapping, 0,
                  installed_file(replica, attributes.contents - Attributes::kFirstKnownFile));
  return map_at(mapping, saved.grows_down ? MAP_GROWSDOWN : 0, -1);
}

// The rewriter sees to its stubs, and a file that has never been writable holds no pointer.
bool may_hold_pointers(const Attributes& attributes) {
  return !attributes.stubs &&
         (attributes.contents < Attributes::kFile ||
          attributes.contents == Attributes::kChangedFile || attributes.shared);
}

}  // namespace

void restore_mappings(Carrier& carrier, const Replica& replica) {
  interpose::AddressMap& map = interpose::address_map();
  SavedMapping saved{};
  for (carrier.carry(saved); saved.mapping.range.size() != 0 && !carrier.has_failed();
       carrier.carry(saved)) {
    auto& [range, attributes] = saved.mapping;
    if (attributes.origin != 0) attributes.origin += carrier.moved(range.start) - range.start;
    carrier.move(range);
    if (interpose::overlaps_monitor(range) || !map.has_room() || failed(map_again(replica, saved)))
      fail("it cannot map what the leader has");
    map.assign(range, attributes);
    repeat_advice(saved.mapping);
    // The kernel would take a mirror for anonymous memory, which goes into a core dump.
    if (attributes.shared && attributes.tag <= protocol::kMaxMirrors)
      sys(SYS_madvise, range.start, range.size(), MADV_DONTDUMP);
  }
  forget_last_file();
}

void restore_pages(Carrier& carrier, const PointerGuess& guess) {
  Range run;
  for (carrier.carry(run); run.size() != 0 && !carrier.has_failed(); carrier.carry(run)) {
    carrier.move(run);
    const Mapping* mapping = interpose::address_map().find(run.start);
    if (mapping == nullptr || interpose::overlaps_monitor(run)) fail("its image is damaged");
    const Attributes attributes = mapping->attributes;
    const Range pages = interpose::pages_of(run.start, run.size());
    const bool is_closed = (attributes.protection & PROT_WRITE) == 0;
    if (is_closed) interpose::protect_pages(pages, PROT_READ | PROT_WRITE);
    for (Address start = run.start; start < run.end && !carrier.has_failed(); start += kPieceSize) {
      const Range piece{start, std::min(start + kPieceSize, run.end)};
      constexpr int kPopulateForWriting = 23;
      if (piece.size() > kPageSize)
        sys(SYS_madvise, piece.start, piece.size(), kPopulateForWriting);
      carrier.carry_bytes({reinterpret_cast<std::byte*>(piece.start), piece.size()});
      if (may_hold_pointers(attributes) && !carrier.has_failed())
        guess.move_pointers(piece, start != run.start, (attributes.protection & PROT_EXEC) != 0);
    }
    if (is_closed && failed(interpose::protect_pages(pages, attributes.protection)))
      fail("it cannot map what the leader has");
  }
}

}  // namespace variants
