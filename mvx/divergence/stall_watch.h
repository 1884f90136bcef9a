// Gathering what the stall rule needs to know about one follower.
#pragma once

#include <sys/types.h>

#include <map>

#include "mvx/arena/shared_arena.h"
#include "mvx/divergence/stall_rule.h"
#include "mvx/process/process_table.h"

namespace mvx {

class StallWatch {
 public:
  // Returns the follower's debt.
  Duration look(const SharedArena& arena, const ProcessTable& processes, unsigned variant,
                Duration elapsed);

  // The same in a replay, where only a follower that makes no progress is charged.
  Duration look_without_leader(const SharedArena& arena, const ProcessTable& processes,
                               unsigned variant, Duration elapsed, bool is_awaited);

  const Observation& last_look() const { return rule_.last(); }
  // After a handover, when the leader is another.
  void restart() { rule_ = {}; }

 private:
  void inspect(const std::vector<pid_t>& pids, Observation& observation);

  Duration judge(const SharedArena& arena, const ProcessTable& processes, unsigned variant,
                 Duration elapsed, Duration held_up);

  StallRule rule_;
  std::uint64_t progress_ = 0;
  std::uint64_t ticks_ = 0;
  Duration waited_for_{};
  std::map<pid_t, Duration> user_cpu_;  // As of the last look, if that found the leader waiting.
};

}  // namespace mvx
