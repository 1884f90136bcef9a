// A leader's use of the table of leases. All of it needs the shared turn, and what says that it
// waits gives that up meanwhile.
#pragma once

#include <optional>

#include "variants/state/replica.h"

namespace variants {

inline protocol::LeaseTable& lease_table() { return the_variant.run().leases; }

// Whether another process waits for a lease of this one's. This needs no turn.
inline bool is_lease_wanted(const Replica& replica) {
  return lease_table().asked.load(std::memory_order_relaxed) == replica.slot() + 1;
}
// Gives up the leases that are wanted. Returns whether there were any.
bool give_up_wanted_leases(const Replica& replica);
void give_up_lease(std::uint32_t id);
void give_up_all_leases(const Replica& replica);
bool is_lease_in_force(std::uint32_t id);

// Waits until no other process holds anything that conflicts with `claim`. Returns whether any did.
bool clear_the_way(Replica& replica, const protocol::Claim& claim);
// The same for all that the process has mapped, and with `has_mirrors_too` for every mirror.
void clear_own_mappings(Replica& replica, bool has_mirrors_too);

bool is_contended(const protocol::Claim& page);
// As much of `wanted` as lies around `page` and is neither contended nor in anyone's way.
protocol::Claim trim_claim(const Replica& replica, protocol::Claim wanted,
                           const protocol::Claim& page);
// Returns the lease's id, unless the table is full.
std::optional<std::uint32_t> add_lease(const Replica& replica, const protocol::Claim& claim);

}  // namespace variants
