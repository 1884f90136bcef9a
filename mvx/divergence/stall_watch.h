// Gathering what the stall rule needs to know about one follower.
#pragma once

#include "mvx/divergence/stall_rule.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class StallWatch {
 public:
  // Returns the follower's debt: how long it has held the leader up through its own fault.
  Duration look(const Supervisor& supervisor, unsigned variant, Duration elapsed);

  // The same in a replay, where only a follower that makes no progress is charged.
  Duration look_without_leader(const Supervisor& supervisor, unsigned variant, Duration elapsed,
                               bool is_awaited);

  const Observation& last_look() const { return rule_.last(); }
  // Forgets the history, which was about the previous leader.
  void restart() { rule_ = {}; }

 private:
  void inspect(const std::vector<pid_t>& pids, Observation& observation);

  Duration judge(const Supervisor& supervisor, unsigned variant, Duration elapsed,
                 Duration held_up);

  StallRule rule_;
  std::uint64_t progress_ = 0;
  std::uint64_t ticks_ = 0;
  Duration waited_for_{};
  std::map<pid_t, Duration> user_cpu_;  // As of the last look, if that found the leader waiting.
};

}  // namespace mvx
