// This process's place in the run.
#pragma once

#include <cstdint>

#include "variants/protocol/arena.h"
#include "variants/state/vocabulary.h"

namespace variants {

static_assert(protocol::kWindowSize == interpose::kWindowSize);
static_assert(protocol::kCodePartOfWindow == interpose::kCodePartOfWindow);
static_assert(protocol::kEndOfHeapInWindow == interpose::kEndOfHeapInWindow);
static_assert(protocol::kStartOfStackInWindow == interpose::kStartOfStackInWindow);

// Corresponding addresses differ in this byte alone, which names their window.
inline constexpr std::size_t kWindowByte = 5;

class Variant {
 public:
  void join(unsigned id, protocol::Arena arena) {
    id_ = id;
    arena_ = arena;
  }

  // Once the arena is mapped, and again after each handover.
  void take_role() {
    leads_ = run().leader == id_;
    window_ = arena_.settings().windows[id_];
    leader_window_ =
        reads_recording() ? run().recorded_leader.window : arena_.settings().windows[run().leader];
  }

  unsigned id() const { return id_; }
  bool leads() const { return leads_; }
  bool is_perturbed() const { return run().descents[id_].is_perturbed; }
  const protocol::Arena& arena() const { return arena_; }
  protocol::Run& run() const { return arena_.run(); }
  bool has_followers() const { return arena_.has_followers(); }

  // Its leader is then the one that the recording has at that place, and not the run's.
  bool reads_recording() const { return run().recorded_leader.is_read_by(id_); }
  bool is_leader_of_first_build() const {
    return reads_recording() ? run().recorded_leader.is_first_build
                             : (run().first_build >> run().leader & 1) != 0;
  }

  bool has_other_build_following() const {
    return (run().crossbuild_variants & run().followers.members &
            ~(1U << arena_.geometry().tap())) != 0;
  }
  // Whether a follower may be promoted. One in a replay only repeats what failover adds to records.
  bool may_hand_over() const { return arena_.settings().failover && !arena_.settings().confined; }

  Address window() const { return window_; }
  bool in_leader_window(Address address) const {
    return address - leader_window_ < protocol::kWindowSize;
  }
  // Where this variant has what the leader has at `address`.
  Address from_leader(Address address) const {
    return in_leader_window(address) ? address - leader_window_ + window_ : address;
  }
  // The reverse.
  Address to_leader(Address address) const {
    return address - window_ < protocol::kWindowSize ? address - window_ + leader_window_ : address;
  }
  // Whether these could be that byte of corresponding addresses.
  bool are_window_bytes(std::byte leaders, std::byte own) const {
    return static_cast<Address>(leaders) * protocol::kWindowSize == leader_window_ &&
           static_cast<Address>(own) * protocol::kWindowSize == window_;
  }
  // Whether two arguments name the same place. A constant is the same in both.
  bool corresponds(Address leaders, Address own) const {
    return leaders == own || from_leader(leaders) == own;
  }
  bool layouts_differ() const { return arena_.settings().layouts_differ; }

 private:
  protocol::Arena arena_;
  unsigned id_ = 0;
  bool leads_ = false;

  Address window_ = 0;
  Address leader_window_ = 0;
};

inline constinit Variant the_variant;

inline const protocol::Settings& settings() { return the_variant.arena().settings(); }

// An interpose::CallCheck for the filter that mvx was started under.
inline bool is_not_fatal(long number, const std::array<std::uint64_t, 6>& /*arguments*/) {
  const auto index = static_cast<std::size_t>(number);
  return index >= settings().fatal_calls.size() || !settings().fatal_calls[index];
}

}  // namespace variants
