// How far each follower is behind in time. A lag in calls does not tell, since a busy leader is
// always some calls ahead.
#include "mvx/control/commands.h"

namespace mvx {
namespace {

class PaceWatch : public Feature {
 public:
  explicit PaceWatch(Supervisor& supervisor) : Feature(supervisor) {}

 private:
  // Where the leader was at some moment that the follower has yet to get to.
  struct Mark {
    std::uint64_t progress = 0;
    Clock::time_point time = Clock::now();
  };

  void check_followers(Duration /*elapsed*/, std::uint32_t /*evicted*/) override {
    const std::uint64_t leaders = arena_.totals(supervisor_.leader()).progress;
    for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
      if (!supervisor_.variants[id].end_state && !is_behind(id)) marks_[id] = {leaders};
    }
  }

  bool is_behind(unsigned id) const {
    return marks_.contains(id) && arena_.totals(id).progress < marks_.at(id).progress;
  }

  void on_id_reuse(unsigned id) override { marks_.erase(id); }
  void after_promotion() override { marks_.clear(); }

  void describe_variant(unsigned id, Json& json) const override {
    // A follower in spare time may well be behind for a moment.
    const std::chrono::duration<double> longest(std::min(options_.stall_timeout, 2.0));
    json["in_step"] = id != supervisor_.leader() && json["state"] == "running" &&
                      supervisor_.variants[id].follows_live() &&
                      (!is_behind(id) || Clock::now() - marks_.at(id).time < longest);
  }

  std::map<unsigned, Mark> marks_;
};

}  // namespace

void add_pace_watch(Supervisor& supervisor) { supervisor.add<PaceWatch>(); }

}  // namespace mvx
