#include "variants/sharing/leases.h"

#include <algorithm>

#include "variants/order/turn.h"

namespace variants {
namespace {

using protocol::Claim;
using protocol::Lease;

bool is_alive(std::uint32_t slot) {
  const protocol::Arena& arena = the_variant.arena();
  return slot < arena.slots_used() && !arena.ring(slot).head.closed();
}

// One that is in the monitor looks at the table before it runs again.
bool is_running(std::uint32_t slot) {
  return is_alive(slot) && the_variant.arena().ring(slot).runs_detached;
}

void wake_waiters() {
  ++lease_table().answers;
  ringbuf::futex_wake(&lease_table().answers);
}

void wait_without_turn(Replica& replica) {
  // Nobody wakes it if the other process is killed.
  constexpr Nanoseconds kLongestSleep = 4 * kMillisecond;
  const std::uint32_t answers = lease_table().answers;
  const Nanoseconds began = ringbuf::monotonic_now();
  yield_turn(replica, protocol::Successor::kLongestWaiting);
  ringbuf::futex_wait(&lease_table().answers, answers, kLongestSleep);
  replica.counters().turn_wait.add(ringbuf::monotonic_now() - began);
  take_turn(replica);
}

// `wanted_of(lease)` gives the claim that the lease is in the way of, if any. One process asks at a
// time, and no other takes a lease meanwhile, so that each gets what it has waited for.
bool take_leases(Replica& replica, bool may_lease, auto wanted_of) {
  protocol::LeaseTable& table = lease_table();
  const std::uint32_t self = replica.slot() + 1;
  bool has_taken = false;
  for (; the_variant.has_followers(); wait_without_turn(replica)) {
    const bool must_queue = table.asker != 0 && table.asker != self && is_alive(table.asker - 1);
    if (must_queue && may_lease) continue;
    std::optional<Lease> running;
    table.erase_if([&](const Lease& lease) {
      const std::optional<Claim> wanted =
          lease.holder != replica.slot() ? wanted_of(lease) : std::nullopt;
      has_taken |= wanted.has_value();
      if (!wanted || !is_running(lease.holder)) return wanted.has_value();
      running = {*wanted, lease.holder, lease.id};
      return false;
    });
    if (!running) break;
    if (must_queue) continue;
    table.wanted = running->claim;
    table.asker = self;
    table.asked = running->holder + 1;
  }
  if (table.asker == self) {
    table.asker = table.asked = 0;
    wake_waiters();
  }
  return has_taken;
}

bool has_mapped(std::uint16_t object) {
  return std::ranges::any_of(
      interpose::address_map().with_tags(),
      [&](const interpose::Mapping& mapping) { return mapping.attributes.tag == object; });
}

}  // namespace

bool give_up_wanted_leases(const Replica& replica) {
  protocol::LeaseTable& table = lease_table();
  if (!is_lease_wanted(replica)) return false;
  table.erase_if([&](const Lease& lease) {
    return lease.holder == replica.slot() && lease.claim.conflicts_with(table.wanted);
  });
  table.asked = 0;
  wake_waiters();
  return true;
}

void give_up_lease(std::uint32_t id) {
  lease_table().erase_if([&](const Lease& lease) { return lease.id == id; });
}

void give_up_all_leases(const Replica& replica) {
  give_up_wanted_leases(replica);
  lease_table().erase_if([&](const Lease& lease) { return lease.holder == replica.slot(); });
}

bool is_lease_in_force(std::uint32_t id) {
  return std::ranges::count(lease_table().all(), id, &Lease::id) != 0;
}

bool clear_the_way(Replica& replica, const Claim& claim) {
  const bool has_taken = take_leases(replica, true, [&](const Lease& lease) {
    return lease.claim.conflicts_with(claim) ? std::optional(claim) : std::nullopt;
  });
  protocol::LeaseTable& table = lease_table();
  if (has_taken && !is_contended(claim))
    table.contended[table.next_contended++ % table.contended.size()] = claim;
  return has_taken;
}

void clear_own_mappings(Replica& replica, bool has_mirrors_too) {
  take_leases(replica, false, [&](const Lease& lease) {
    const std::uint16_t object = lease.claim.object;
    return (has_mirrors_too && object <= protocol::kMaxMirrors) || has_mapped(object)
               ? std::optional(Claim{object, true, 0, UINT64_MAX})
               : std::nullopt;
  });
}

bool is_contended(const Claim& page) {
  return std::ranges::any_of(lease_table().contended,
                             [&](const Claim& other) { return other.overlaps(page); });
}

Claim trim_claim(const Replica& replica, Claim wanted, const Claim& page) {
  const auto avoid = [&](const Claim& other) {
    if (!other.overlaps(wanted)) return;
    if (other.start >= page.end) wanted.end = interpose::align_down(other.start);
    if (other.end <= page.start) wanted.start = align_up(other.end);
  };
  std::ranges::for_each(lease_table().contended, avoid);
  for (const Lease& lease : lease_table().all()) {
    // A lease to read must not take the place of its own to write.
    if (lease.holder != replica.slot() ? lease.claim.conflicts_with(wanted)
                                       : lease.claim.writes && !wanted.writes)
      avoid(lease.claim);
  }
  return wanted;
}

std::optional<std::uint32_t> add_lease(const Replica& replica, const Claim& claim) {
  protocol::LeaseTable& table = lease_table();
  if (table.all().size() == table.leases.size())
    table.erase_if([](const Lease& lease) { return !is_alive(lease.holder); });
  const std::size_t count = table.all().size();
  if (count == table.leases.size()) return std::nullopt;
  const std::uint32_t id = ++table.last_id;
  table.leases[count] = {claim, replica.slot(), id};
  table.count = count + 1;
  return id;
}

}  // namespace variants
