#include "variants/failover/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "interpose/address_space.h"
#include "interpose/handler.h"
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

long map_over(const Mapping& mapping, int file) {
  return sys(SYS_mmap, mapping.range.start, mapping.range.size(), mapping.attributes.protection,
             MAP_SHARED | MAP_FIXED, file, mapping.range.start - mapping.attributes.origin);
}

}  // namespace

void map_real_files(const Replica& replica) {
  remap_all([&](const Mapping& mapping, std::uint32_t index) {
    const protocol::FileIdentity identity = the_variant.run().mirrors[index].identity;
    if (identity.device == protocol::kSegmentDevice) {
      const bool writable = (mapping.attributes.protection & PROT_WRITE) != 0;
      return sys(SYS_shmat, identity.inode, mapping.attributes.origin,
                 SHM_REMAP | (writable ? 0 : SHM_RDONLY));
    }
    protocol::Message request = make_message(replica, protocol::Topic::kFetchSource);
    request.index = index;
    return map_over(mapping, interpose::ScopedDescriptor(fetch(replica, request)).get());
  });
}

void map_mirrors(const Replica& replica) {
  remap_all([&](const Mapping& mapping, std::uint32_t index) {
    return map_over(mapping,
                    mirror_descriptor(replica, index, the_variant.run().mirrors[index].generation));
  });
}

}  // namespace variants
