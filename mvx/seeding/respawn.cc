#include "mvx/seeding/respawn.h"

#include <deque>
#include <ranges>

#include "mvx/base/json.h"
#include "mvx/seeding/backoff.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;

// A program that is over by then would gain nothing, and one that is starting changes the most.
constexpr Duration kLeastAgeOfRun = 500ms;
// How long a replacement waits for the id of its predecessor, whose processes are being killed.
constexpr Duration kPatienceForId = 100ms;
// The leader spends no more than about a tenth of its time in pauses.
constexpr int kRestPerPause = 9;

class Respawn : public Feature {
 public:
  Respawn(Supervisor& supervisor, Seeder& seeder) : Feature(supervisor), seeder_(seeder) {}

 private:
  struct Wanted {
    Seeder::Order order;
    std::optional<unsigned> old_id{};
    Clock::time_point since = Clock::now();
  };
  struct Life {
    Seeder::Order order{};
    Clock::time_point began = Clock::now();
  };

  const Variant& leader() const { return supervisor_.variants[supervisor_.leader()]; }
  bool is_live_follower(unsigned id) const {
    return id != supervisor_.leader() && !supervisor_.variants[id].end_state;
  }

  bool is_copy(unsigned id) const {
    const Build& build = supervisor_.variants[id].build;
    return build.name() == leader().build.name() && build.command == leader().build.command;
  }

  bool has_follower(auto is_wanted) const {
    return std::ranges::any_of(
        std::views::iota(0U, static_cast<unsigned>(supervisor_.variants.size())),
        [&](unsigned id) { return is_live_follower(id) && is_wanted(id); });
  }

  bool may_get_successor() const {
    const bool stays_in_place = options_.layout == Layout::kSame || arena_.run().is_immovable;
    return has_follower([this](unsigned id) { return !seeder_.is_moved(id); }) ||
           std::ranges::any_of(wanted_, [&](const Wanted& wanted) {
             return wanted.order.is_standby || stays_in_place;
           });
  }

  // The leader goes alone as soon as it finds nobody to record for, and it may evict a follower by
  // itself. So it is told in advance.
  void tell_leader() const {
    arena_.run().expects_follower =
        !wanted_.empty() || (options_.respawns() && has_follower([this](unsigned id) {
                               return is_copy(id) || arena_.settings().failover;
                             }));
  }

  void on_start() override { tell_leader(); }
  void before_launch(unsigned id, const Build& /*build*/) override { lives_[id] = {}; }

  void on_end(unsigned id) override {
    Variant& variant = supervisor_.variants[id];
    const bool was_new = variant.is_joining || (variant.is_seeding && !lives_[id].order.number);
    if (id == supervisor_.leader() || leader().end_state || variant.is_dropped_for_good ||
        was_new || !(options_.respawns() || variant.must_come_back))
      return tell_leader();

    const Duration life = Clock::now() - lives_[id].began;
    const bool has_failed = variant.end_state == VariantState::kDropped;
    if (variant.is_seeding) explain_failure(seeder_.failure_of(id));
    put_off(has_failed ? backoff_.after_failure(life) : backoff_.after_loss(life));
    if (is_copy(id)) {
      const bool follows_rules =
          (arena_.run().crossbuild_variants >> id & 1) != 0 && arena_.run().handover.completed == 0;
      wanted_.push_back({{variant.number, variant.restarts + (variant.is_seeding ? 0 : 1),
                          lives_[id].order.is_standby, follows_rules},
                         id});
      variant.awaits_replacement = true;
      hold_calls(variant.is_seeding);
    }
    if (arena_.settings().failover && !seeder_.is_moved(id) && !may_get_successor())
      wanted_.push_back({{.is_standby = true}});
    tell_leader();
    supervisor_.wake_within({});
  }

  // Under lockstep, calls wait for the replacement as they would have for the follower.
  void hold_calls(bool is_same_gap) {
    if (arena_.settings().lockstep == protocol::Lockstep::kOff ||
        has_follower([](unsigned) { return true; }))
      return;
    if (!is_same_gap)
      held_until_ = ringbuf::monotonic_now() +
                    static_cast<ringbuf::Nanoseconds>(options_.stall_timeout * ringbuf::kSecond);
    arena_.run().awaited_until = held_until_;
  }

  void release_calls() const {
    arena_.run().awaited_until = 0;
    ringbuf::futex_wake(&arena_.run().gathering.word);
  }

  void put_off(Duration delay) {
    not_before_ = std::max({not_before_, Clock::now() + delay,
                            last_attempt_ + kRestPerPause * seeder_.snapshots().last_pause()});
  }

  // A first failure often passes, as when a process has just been starting another.
  void explain_failure(const std::string& reason) {
    constexpr unsigned kQuietFailures = 3;
    last_failure_ = reason;
    if (backoff_.failures() == kQuietFailures)
      say("cannot seed a follower, and goes on trying: " + reason);
  }

  Clock::time_point next_attempt() const {
    const Wanted& next = wanted_.front();
    const bool awaits_id = next.old_id && supervisor_.variants[*next.old_id].end_state &&
                           !supervisor_.is_gone(*next.old_id);
    return std::max({not_before_, awaits_id ? next.since + kPatienceForId : not_before_,
                     arena_.run().awaited_until != 0 ? not_before_ : started_ + kLeastAgeOfRun});
  }

  bool is_called_off(const Wanted& wanted) const {
    return std::ranges::any_of(supervisor_.variants, [&](const Variant& variant) {
      return variant.number == wanted.order.number && !variant.is_replaced &&
             !variant.awaits_replacement;
    });
  }

  void replace_next() {
    Seeder::Order order = wanted_.front().order;
    try {
      const unsigned id = seeder_.add_copy(order);
      order.number = supervisor_.variants[id].number;
      lives_[id].order = order;
      wanted_.pop_front();
      last_failure_.clear();
      release_calls();
    } catch (const Error& error) {
      explain_failure(error.what());
      not_before_ = Clock::now() + backoff_.after_failure();
    }
    last_attempt_ = Clock::now();
  }

  void after_events() override {
    if (leader().end_state || processes_.pids(supervisor_.leader()).empty()) wanted_.clear();
    if (std::erase_if(wanted_, [this](const Wanted& it) { return is_called_off(it); }) != 0 &&
        wanted_.empty())
      release_calls();
    if (arena_.run().awaited_until != 0 && ringbuf::monotonic_now() >= arena_.run().awaited_until) {
      release_calls();
      held_until_ = 0;
      say("no follower has been seeded within {} s, so calls go on unwatched until one is",
          options_.stall_timeout);
    }
    if (!wanted_.empty() && !seeder_.busy_with()) {
      if (Clock::now() >= next_attempt()) replace_next();
      if (!wanted_.empty())
        supervisor_.wake_within(std::clamp<Duration>((next_attempt() - Clock::now()) / 8, 1ms, 1s));
    }
    tell_leader();
  }

  void describe_run(Json& run) const override {
    if (wanted_.empty()) return;
    const std::chrono::duration<double> wait =
        std::max<Duration>(next_attempt() - Clock::now(), {});
    run["respawn"] = {{"waiting", wanted_.size()},
                      {"next_in_seconds", wait.count()},
                      {"last_failure", last_failure_}};
  }

  Seeder& seeder_;
  Backoff backoff_;
  std::deque<Wanted> wanted_;
  std::map<unsigned, Life> lives_;  // By id.
  const Clock::time_point started_ = Clock::now();
  Clock::time_point not_before_;
  Clock::time_point last_attempt_;
  ringbuf::Nanoseconds held_until_ = 0;
  std::string last_failure_;
};

}  // namespace

void add_respawn(Supervisor& supervisor, Seeder& seeder) { supervisor.add<Respawn>(seeder); }

}  // namespace mvx
