// How long to wait before a follower is replaced.
//
// Each snapshot pauses the leader, so a flood of divergences must not become a flood of pauses. But
// all waiting is time without watch, so a follower that has lasted a while is replaced at once.
#pragma once

#include "mvx/base/system.h"

namespace mvx {

class Backoff {
 public:
  // For a follower that has diverged or crashed.
  Duration after_loss(Duration life);
  // For one that could not be made, or has held up the leader. Trying again soon seldom helps.
  Duration after_failure(Duration life = {});
  unsigned failures() const { return failures_; }

 private:
  unsigned short_lives_ = 0;  // In a row, as are the failures.
  unsigned failures_ = 0;
};

}  // namespace mvx
