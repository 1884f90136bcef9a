// How followers keep count of their differences under `--on-divergence continue`.
//
// Occurrences that are alike but for their numbers have one key. A follower counts all of them
// itself, and tells the coordinator only of a few, as samples. So a difference in every reply costs
// little more than the comparison.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace protocol {

inline constexpr std::size_t kMaxDifferences = 1024;
inline constexpr std::size_t kMaxSamples = 16;

struct DifferenceSlot {
  std::atomic<std::uint64_t> key;  // 0 if it is free. It is the same in every run.
  std::atomic<std::uint64_t> count;
  // The coordinator resets this when the rules change, in order to hear of what still differs.
  std::atomic<std::uint32_t> sample_count;
  std::array<std::atomic<std::uint32_t>, kMaxSamples> sample_digests;
};

struct DifferenceTable {
  std::atomic<std::uint32_t> used;
  std::array<DifferenceSlot, kMaxDifferences> slots;
};

// The latest short texts that a follower has written to a pipe differently. See
// variants/crossbuild/piped_text.h.
struct PipedTexts {
  struct Text {
    std::atomic<std::uint64_t> leaders_digest;
    std::uint32_t size;
    std::array<char, 500> own;
  };

  std::atomic<std::uint32_t> count;
  std::array<Text, 16> texts;
};

// Where a sample's Hunk lies. A file with the leader's bytes and then the follower's comes with it.
// Both start at a place where the two were in step.
struct SamplePlace {
  struct Side {
    std::uint32_t size;
    std::uint32_t start;
    std::uint32_t end;
  };

  static constexpr std::uint32_t kMostBytes = 24 * 1024;  // Of one side.

  Side leader;
  Side follower;
  std::uint32_t history;
  std::int64_t growth;  // How many more bytes the follower has written after it than the leader.
  std::uint32_t rules_generation;
};

}  // namespace protocol
