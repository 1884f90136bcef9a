#include "mvx/divergence/stall_rule.h"

#include <algorithm>

namespace mvx {
namespace {

// Caches and clock speeds make the same code take more time in one process than in another.
constexpr int kAllowedSlowdown = 2;
// A debt shrinks by this fraction of the time that is not charged.
constexpr int kForgivenessDivisor = 10;

}  // namespace

Duration StallRule::observe(const Observation& now) {
  if (now.leader_calls != milestones_.back().calls)
    milestones_.push_back({now.leader_calls, now.leader_cpu});
  while (milestones_.size() > 1 && milestones_[1].calls < now.follower_calls)
    milestones_.pop_front();
  allowance_ = std::min(allowance_ + kAllowedSlowdown * (now.leader_cpu - last_.leader_cpu),
                        kAllowedSlowdown * (now.leader_cpu - milestones_.front().cpu));
  const Duration excess = std::max(now.follower_user_cpu - allowance_, Duration::zero());
  allowance_ -= now.follower_user_cpu - excess;

  const bool asleep = !now.runnable && now.follower_calls == last_.follower_calls;
  const Duration charge =
      std::min({now.held_up, now.elapsed, now.stopped || asleep ? now.elapsed : excess});
  debt_ = std::max(debt_ + charge - (now.elapsed - charge) / kForgivenessDivisor, Duration::zero());
  last_ = now;
  return debt_;
}

}  // namespace mvx
