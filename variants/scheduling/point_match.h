// How closely a follower's thread, at one visit of the site, agrees with the leader's exact point.
#pragma once

#include <optional>

#include "interpose/x86/processor_state.h"
#include "variants/scheduling/state_digest.h"
#include "variants/state/buffer.h"

namespace variants {

class PointMatch {
 public:
  const protocol::ExactPoint& point() const { return point_; }
  void set_point(const protocol::ExactPoint& point);
  void add_digests(std::span<const std::byte> digests);

  // How many things differ, if that is less than `limit` and the visit could be the point at all.
  std::optional<std::uint32_t> count_if_fewer(const Thread& thread, std::uint32_t limit);
  // Whether there is no need to look for a better visit than the one just counted.
  bool is_conclusive() const;
  // For the visit that is the point. What differs even there does not count at later points.
  void accept(Thread& thread);

 private:
  // The rounds of a repetition that the thread would have to make to be where the leader's was.
  struct Rounds {
    bool is_copy = false;
    unsigned size = 0;
    std::uint64_t count = 0;
  };

  Rounds rounds_to_point(const Thread& thread) const;
  bool agree(std::uint64_t leaders, std::uint64_t own) const;
  bool is_excused(std::uint64_t leaders, std::uint64_t own);
  std::uint32_t count_registers(const Thread& thread, Rounds rounds, std::uint32_t limit);
  std::uint32_t count_in_range(const protocol::RangeDigest& range, Range skipped);
  std::uint32_t count_ranges(Buffer& ranges, Range skipped, std::uint32_t limit);

  protocol::ExactPoint point_{};
  Normaliser normaliser_;
  Buffer numbers_;
  Buffer digests_;
  std::size_t differing_count_ = 0;  // Of the first digests, at the last visit.
  bool differs_in_values_ = false;   // In a register or a number, at the last visit.
  bool has_mismatches_ = false;      // At the best visit so far.
  bool is_learning_ = false;
  // Hashes of pairs of the leader's value and the follower's that have stood for each other.
  std::array<std::uint64_t, 2048> excused_{};
  // Pages that have differed at a point, by their number.
  std::array<Address, 1021> differing_pages_{};
};

}  // namespace variants
