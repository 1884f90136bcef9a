// Drops a follower that holds the leader up, and lets one that keeps up easily run in spare time.
#include <fmt/core.h>

#include "mvx/divergence/divergences.h"
#include "mvx/divergence/spare_time.h"
#include "mvx/divergence/stall_watch.h"

namespace mvx {
namespace {

// The leader evicts a follower after one long wait, before the follower's debt has added up. If
// this share of the timeout is the follower's fault, that counts as a stall. Otherwise the machine
// was just too busy.
constexpr double kShareForEvicted = 0.25;

class StallChecks : public Feature {
 public:
  StallChecks(Supervisor& supervisor, Divergences& divergences)
      : Feature(supervisor), divergences_(divergences) {}

 private:
  void check_followers(Duration elapsed, std::uint32_t evicted) override {
    for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
      const Variant& variant = supervisor_.variants[id];
      if (id != supervisor_.leader() && variant.follows_live() && !processes_.pids(id).empty())
        check_follower(id, elapsed, (evicted >> id & 1) != 0);
    }
  }

  void check_follower(unsigned id, Duration elapsed, bool is_evicted) {
    const std::chrono::duration<double> debt = watches_[id].look(supervisor_, id, elapsed);
    // Lockstep and handovers need a follower that responds at once.
    if (arena_.settings().confined && arena_.settings().lockstep == protocol::Lockstep::kOff)
      spare_times_[id].tend(watches_[id].last_look(), processes_.pids(id));
    if (debt.count() >= options_.stall_timeout * (is_evicted ? kShareForEvicted : 1)) {
      divergences_.diverge(
          id, VariantState::kDropped, protocol::DivergenceKind::kStall,
          fmt::format("it has held up the leader for {} s", options_.stall_timeout));
    } else if (is_evicted) {
      say("variant {} is dropped: it has held up the leader for {} s, since it does not "
          "get enough processor time to keep up",
          supervisor_.variants[id].number, options_.stall_timeout);
      supervisor_.end_variant(id, VariantState::kDropped);
    }
  }

  // A process needs processor time to exit, which it might not get under SCHED_IDLE.
  void on_kill(unsigned id) override { spare_times_[id].end(processes_.pids(id)); }

  void on_id_reuse(unsigned id) override {
    watches_.erase(id);
    spare_times_.erase(id);
  }

  void after_promotion() override {
    for (auto& [id, watch] : watches_) watch.restart();
  }

  Divergences& divergences_;
  std::map<unsigned, StallWatch> watches_;
  std::map<unsigned, SpareTime> spare_times_;
};

}  // namespace

void add_stall_checks(Supervisor& supervisor, Divergences& divergences) {
  supervisor.add<StallChecks>(divergences);
}

}  // namespace mvx
