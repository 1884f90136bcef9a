// When a follower that holds the leader up counts as stalled.
//
// A healthy copy holds the leader up too when the two share a core, so waiting alone proves
// nothing. A wait is charged to the follower only while it is stopped, or asleep without making
// progress, or computing for much longer than the leader did for the same work. Charges add up,
// and are slowly forgiven.
#pragma once

#include <cstdint>
#include <deque>

#include "mvx/base/system.h"

namespace mvx {

// What has happened since the last observation.
struct Observation {
  Duration elapsed{};
  Duration held_up{};  // How long the leader, or the end of the run, waited for the follower.

  // Totals since the start.
  std::uint64_t leader_calls = 0;
  std::uint64_t follower_calls = 0;
  Duration leader_cpu{};

  // These matter only if the follower has held something up.
  Duration follower_user_cpu{};
  bool stopped = false;   // Any of its processes.
  bool runnable = false;  // Any of its threads.
};

class StallRule {
 public:
  // Returns the follower's debt, to be compared with --stall-timeout.
  Duration observe(const Observation& now);
  void forgive() { debt_ = {}; }
  const Observation& last() const { return last_; }

 private:
  struct Milestone {
    std::uint64_t calls = 0;
    Duration cpu{};
  };

  // The leader's, from the last one that the follower has passed.
  std::deque<Milestone> milestones_{Milestone{}};
  Observation last_;
  Duration allowance_{};  // CPU time that the follower may still use for its backlog.
  Duration debt_{};
};

}  // namespace mvx
