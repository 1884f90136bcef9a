// The leader as the readers of a recording know it: the variant that led at the place which they
// have come to. A run has one feeder at a time, and only that writes this.
//
// Where the leader has changed, the feeder pauses the second rings. Each reader's thread parks at
// the end of its ring, as it would in a live handover. Once all have, the feeder describes the new
// leader here and counts the handover.
#pragma once

#include <atomic>
#include <cstdint>

namespace protocol {

struct RecordedLeader {
  // What a thread writes to VariantSlot::stage when it has parked for the handover with this
  // number. Handover::word counts up from 0, so it never has such a value.
  static constexpr std::uint32_t stage_of(std::uint32_t handover) { return ~handover; }

  bool is_read_by(unsigned variant) const { return (readers >> variant & 1) != 0; }

  // A bit for each variant that is being fed. It is cleared when that is sent on to the live rings.
  std::atomic<std::uint32_t> readers;
  std::atomic<std::uint32_t> handovers;  // How many the readers have been through.
  std::uint64_t window;
  bool is_first_build;  // See Run::first_build.
  bool after_crash;     // Whether it has taken over from one that crashed or was killed.
};

}  // namespace protocol
