#include "variants/memory/access_limits.h"

#include "interpose/protection.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/write_watch.h"

namespace variants {
namespace {

// Where anything is allowed. A lease may split another in three.
constinit std::array<interpose::AddressMap::Node, 2 * protocol::LeaseTable::kMaxLeases + 4>
    storage{};
constinit interpose::AddressMap allowed_ranges(storage);

}  // namespace

void limit_access(Replica& replica, Range range, int allowed) {
  // A mirror's open pages are about to be closed.
  if (has_mirrors()) replica.leads() ? record_stores(replica) : collect_own_stores(replica);
  if (range == kAllAddresses) access_is_limited = allowed != kAnyAccess;
  if (!allowed_ranges.has_room()) fail("too many leases of shared memory");
  allowed_ranges.erase(range);
  if (access_is_limited && allowed != PROT_NONE)
    allowed_ranges.assign(range, {.protection = static_cast<std::uint8_t>(allowed)});
  for (interpose::Mapping mapping : interpose::address_map().with_tags(range)) {
    if (!mapping.attributes.shared) continue;
    mapping.range = {std::max(mapping.range.start, range.start),
                     std::min(mapping.range.end, range.end)};
    for_each_limited_part(
        mapping, [](Range part, int protection) { interpose::protect_pages(part, protection); });
  }
  if (allowed != PROT_NONE && has_mirrors()) watch_mappings(replica, range);
}

AccessLimit access_limit_at(Address address) {
  if (!access_is_limited) return {kAllAddresses, kAnyAccess};
  const auto later = allowed_ranges.overlapping({address, kAllAddresses.end});
  if (later.empty()) return {{address, kAllAddresses.end}, PROT_NONE};
  const auto [range, attributes] = *later;
  return range.contains(address) ? AccessLimit{range, attributes.protection}
                                 : AccessLimit{{address, range.start}, PROT_NONE};
}

bool is_beyond_limit(Address address, int access) {
  const interpose::Mapping* mapping =
      access_is_limited ? interpose::address_map().find(address) : nullptr;
  return mapping != nullptr && mapping->attributes.shared && mapping->attributes.tag != 0 &&
         (mapping->attributes.protection & (access == PROT_READ ? kAnyAccess : access)) != 0 &&
         (access_limit_at(address).allowed & access) == 0;
}

}  // namespace variants
