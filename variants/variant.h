// This process's place in the run.
#pragma once

#include <cstdint>

#include "interpose/kernel.h"
#include "variants/protocol/arena.h"
#include "variants/protocol/launch.h"

namespace variants {

using interpose::Address;

class Variant {
 public:
  // `answer` is a socket with the answer to kFetchArena, or -1.
  void join(unsigned id, protocol::Geometry geometry, int answer);
  // For a handover: first what it may write there and in its rings, and then which variant leads.
  void map_arena_anew() const;
  void take_role();

  unsigned id() const { return id_; }
  bool leads() const { return leads_; }
  const protocol::Arena& arena() const { return arena_; }
  protocol::Run& run() const { return arena_.run(); }
  bool has_followers() const { return arena_.has_followers(); }
  bool has(protocol::Behaviour behaviour) const { return run().behaviours.has(behaviour); }
  // Whether a follower may be promoted. One in a replay only repeats what failover adds to records.
  bool may_hand_over() const { return run().failover && !run().confined; }

  Address window() const { return window_; }
  bool in_leader_window(Address address) const {
    return address - leader_window_ < protocol::kWindowSize;
  }
  // Where this variant has what the leader has at `address`.
  Address from_leader(Address address) const {
    return in_leader_window(address) ? address - leader_window_ + window_ : address;
  }
  // Corresponding addresses differ in one byte, their window's. Whether these could be such a pair.
  bool are_window_bytes(std::byte leaders, std::byte own) const {
    return static_cast<Address>(leaders) * protocol::kWindowSize == leader_window_ &&
           static_cast<Address>(own) * protocol::kWindowSize == window_;
  }
  // Whether two arguments name the same place. A constant is the same in both.
  bool corresponds(Address leaders, Address own) const {
    return leaders == own || from_leader(leaders) == own;
  }
  bool layouts_differ() const { return run().layouts_differ; }

 private:
  protocol::Arena arena_;
  unsigned id_ = 0;
  bool leads_ = false;

  Address window_ = 0;
  Address leader_window_ = 0;
};

inline constinit Variant the_variant;

}  // namespace variants
