// What one run or replay has shown. Its coordinator is a process of its own, which writes that to a
// file in memory and ends. Unwinding and judging are left to the worker that has started it.
#pragma once

#include <vector>

#include "mvx/report/finding.h"

namespace mvx::triage {

struct Sighting {
  enum class Kind : std::uint8_t {
    kDivergence,
    // These are of one thread. Its call or fault and its evidence stand as the follower's.
    kCrash,
    kHang,
    kWatchpoint,
    // These two have no evidence.
    kEnd,
    kFailure,  // Of mvx. The finding's reason says what has gone wrong.
  };

  Kind kind = Kind::kEnd;
  Finding finding{};
  // The CrashStep; what protocol::Watchpoint says; the status as from wait; mvx's exit status.
  std::uint64_t value = 0;
  std::uint32_t entry = 0;  // For kWatchpoint.
  // These two are for kEnd.
  bool has_started = false;
  bool has_code_layout = false;
};

void write_sighting(int file, const Sighting& sighting);
// One that is cut short is left out.
std::vector<Sighting> read_sightings(int file);

}  // namespace mvx::triage
