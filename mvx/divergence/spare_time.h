// Runs a busy leader's follower in the machine's spare time, for as long as that is enough.
//
// The kernel wakes a task on its waker's core if no other is idle. So an ordinary follower drives a
// local client, or a server's other worker, onto the leader's core. A core that runs only
// SCHED_IDLE tasks counts as idle. Without the right to undo that policy, SCHED_BATCH comes close:
// the follower never pre-empts another task, and any other pre-empts it.
#pragma once

#include <sys/types.h>

#include <vector>

#include "mvx/divergence/stall_rule.h"

namespace mvx {

class SpareTimeRule {
 public:
  // Whether spare time is to be all that the follower gets until the next observation.
  bool observe(const Observation& now);

 private:
  Observation last_;
  bool is_on_ = false;
  Duration penalty_{};  // It doubles each time that spare time has not been enough.
  Duration to_wait_{};
};

class SpareTime {
 public:
  void tend(const Observation& now, const std::vector<pid_t>& pids);
  // Puts the follower back under the ordinary scheduling policy.
  void end(const std::vector<pid_t>& pids);

 private:
  SpareTimeRule rule_;
  // The policy is restored twice, since the first pass misses a thread that is being created.
  int restorations_owed_ = 0;
};

}  // namespace mvx
