// Notes when a run that has had a follower has had none to watch it.
#include <deque>

#include "mvx/base/json.h"
#include "mvx/base/utc.h"
#include "mvx/seeding/respawn.h"

namespace mvx {
namespace {

constexpr std::size_t kMostGaps = 20;

class WatchLog : public Feature {
 public:
  using Feature::Feature;

 private:
  struct Gap {
    std::time_t time = std::time(nullptr);
    Clock::time_point began = Clock::now();
    std::optional<Clock::time_point> ended{};

    double seconds() const {
      return std::chrono::duration<double>(ended.value_or(Clock::now()) - began).count();
    }
  };

  // A standby has the leader's addresses in a run that asks for others, so it sees too little.
  bool is_watched() const {
    const auto& windows = arena_.settings().windows;
    const bool is_diverse = options_.layout != Layout::kSame && !arena_.run().is_immovable;
    for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
      if (id != supervisor_.leader() && supervisor_.variants[id].follows_live() &&
          (!is_diverse || windows[id] != windows[supervisor_.leader()]))
        return true;
    }
    return false;
  }

  bool is_in_gap() const { return !gaps_.empty() && !gaps_.back().ended; }

  void after_events() override {
    const bool is_over = supervisor_.variants[supervisor_.leader()].end_state ||
                         processes_.pids(supervisor_.leader()).empty();
    const bool watched = is_watched();
    if (is_in_gap() && (watched || is_over)) {
      gaps_.back().ended = Clock::now();
      earlier_seconds_ += gaps_.back().seconds();
    } else if (was_watched_ && !watched && !is_over) {
      if (gaps_.size() == kMostGaps) gaps_.pop_front();
      gaps_.emplace_back();
      ++count_;
    }
    was_watched_ = watched;
  }

  void on_start() override { was_watched_ = is_watched(); }
  void on_end(unsigned /*id*/) override { after_events(); }

  void describe_run(Json& run) const override {
    Json& unwatched = run["unwatched"] = {
        {"now", is_in_gap()},
        {"count", count_},
        {"seconds", earlier_seconds_ + (is_in_gap() ? gaps_.back().seconds() : 0)},
        {"latest", Json::array()}};
    for (const Gap& gap : gaps_)
      unwatched["latest"].push_back(
          {{"time", utc_text(gap.time, "%FT%TZ")}, {"seconds", gap.seconds()}});
  }

  std::deque<Gap> gaps_;
  std::uint64_t count_ = 0;
  double earlier_seconds_ = 0;
  bool was_watched_ = false;
};

}  // namespace

void add_watch_log(Supervisor& supervisor) { supervisor.add<WatchLog>(); }

}  // namespace mvx
