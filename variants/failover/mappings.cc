#include "variants/failover/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "interpose/address_space.h"
#include "interpose/handler.h"
#include "interpose/program_memory.h"
#include "variants/channel.h"
#include "variants/mirrors.h"

namespace variants {
namespace {

using interpose::Mapping;
using interpose::sys;

// `remap` gets each shared mapping of a mirrored file, and the mirror's index.
template <typename Remap>
void remap_all(Remap remap) {
  for (const Mapping& mapping : interpose::address_map().all()) {
    const std::uint32_t index = mapping.attributes.tag - 1;
    if (index < protocol::kMaxMirrors && mapping.attributes.shared &&
        interpose::failed(remap(mapping, index))) {
      interpose::fail("it cannot map a shared file anew");
    }
  }
}

bool is_writable(const Mapping& mapping) {
  return (mapping.attributes.protection & PROT_WRITE) != 0;
}

long map_over(const Mapping& mapping, int file) {
  return sys(SYS_mmap, mapping.range.start, mapping.range.size(), mapping.attributes.protection,
             MAP_SHARED | MAP_FIXED, file, mapping.range.start - mapping.attributes.origin);
}

long map_real_file(const Replica& replica, const Mapping& mapping, std::uint32_t index) {
  const protocol::FileIdentity identity = the_variant.run().mirrors[index].identity;
  if (identity.device == protocol::kSegmentDevice) {
    return sys(SYS_shmat, identity.inode, mapping.attributes.origin,
               SHM_REMAP | (is_writable(mapping) ? 0 : SHM_RDONLY));
  }
  protocol::Message request = make_message(replica, protocol::Topic::kFetchSource);
  request.index = index;
  return map_over(mapping, interpose::ScopedDescriptor(fetch(replica, request)).get());
}

// Only pages that differ are touched, so that the rest stay clean.
void write_back(interpose::Address start, std::span<const std::byte> contents) {
  for (std::size_t at = 0; at < contents.size(); at += interpose::kPageSize) {
    const interpose::Address page = interpose::address_of(&contents[at]);
    if (mvx_common_prefix(page, start + at, interpose::kPageSize) != interpose::kPageSize)
      mvx_copy(start + at, page, interpose::kPageSize);
  }
}

}  // namespace

void map_real_files(const Replica& replica) {
  remap_all([&](const Mapping& mapping, std::uint32_t index) {
    // A leader that has crashed has not made the heir's last stores, and may have made others.
    const std::size_t size =
        the_variant.run().handover.after_crash && is_writable(mapping) ? mapping.range.size() : 0;
    Buffer own;
    const std::size_t readable =
        interpose::copy_readable_part(own.extend(size), mapping.range.start, size);
    const long result = map_real_file(replica, mapping, index);
    write_back(mapping.range.start, {own.data(), readable});
    own.free();
    return result;
  });
}

void map_mirrors(const Replica& replica) {
  remap_all([&](const Mapping& mapping, std::uint32_t index) {
    return map_over(mapping,
                    mirror_descriptor(replica, index, the_variant.run().mirrors[index].generation));
  });
}

}  // namespace variants
