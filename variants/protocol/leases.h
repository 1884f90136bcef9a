// Who may use which shared memory without the turn. variants/sharing/detaching.h has the rules.
//
// The leader's processes change the table under the shared turn. Any of them could write garbage to
// it, which may cost a wait or a follower, but nothing else.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "ringbuf/ring.h"

namespace protocol {

// Some pages of a piece of shared memory, wherever a process has mapped it, and a way to use them.
struct Claim {
  bool overlaps(const Claim& other) const {
    return object == other.object && start < other.end && other.start < end;
  }
  bool conflicts_with(const Claim& other) const {
    return overlaps(other) && (writes || other.writes);
  }

  std::uint16_t object;  // The tag of its mappings.
  bool writes;
  std::uint64_t start;
  std::uint64_t end;
};

struct Lease {
  Claim claim;
  std::uint32_t holder;  // A slot.
  std::uint32_t id;
};

struct LeaseTable {
  static constexpr std::size_t kMaxLeases = 256;

  std::span<Lease> all() {
    return std::span(leases).first(std::min<std::size_t>(count, leases.size()));
  }
  void erase_if(auto is_to_go) {
    const std::size_t gone = std::ranges::remove_if(all(), is_to_go).size();
    count = all().size() - gone;
  }

  // Each process that takes turns reads this line at each call, and it seldom changes.
  alignas(ringbuf::kCacheLine) std::atomic<std::uint32_t> count;
  // A process that needs what a running one holds asks for it here, and waits. The slots are one
  // more than they are, and 0 if nobody asks.
  std::atomic<std::uint32_t> asker;
  std::atomic<std::uint32_t> asked;
  std::atomic<std::uint32_t> answers;  // Those who wait sleep on this.
  Claim wanted;

  std::uint32_t last_id;
  std::array<Lease, kMaxLeases> leases;
  // The last pages that one process has had to take from another.
  std::uint32_t next_contended;
  std::array<Claim, 16> contended;
};

}  // namespace protocol
