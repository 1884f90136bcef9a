#include "mvx/join/join.h"

#include <fmt/core.h>

#include "mvx/control/join_request.h"
#include "mvx/join/catch_up.h"

namespace mvx {
namespace {

class Join : public Feature {
 public:
  Join(Supervisor& supervisor, Commands& commands, Seeder& seeder, recording::Recorder* recorder)
      : Feature(supervisor), seeder_(seeder), recorder_(recorder) {
    commands.add("join", [this](const Json& request, Json& answer) {
      // The other needs the main loop to go on, so it is the client that waits and asks again.
      if (const std::optional<unsigned> other = seeder_.busy_with()) {
        answer["busy_with"] = supervisor_.variants[*other].number;
        return;
      }
      answer["variant"] = supervisor_.variants[begin(JoinRequest::from_json(request))].number;
    });
  }

 private:
  // Followers join one at a time.
  struct Attempt {
    std::unique_ptr<recording::CatchUp> catch_up;
    unsigned id;
    double timeout;  // The seconds for which the follower may come no closer to the leader.
    std::uint64_t least_lag = UINT64_MAX;
    Clock::time_point gained_at = Clock::now();
  };

  Variant& joiner() const { return supervisor_.variants[attempt_->id]; }

  void replace_rules(const std::string& path) const {
    for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
      const Variant& variant = supervisor_.variants[id];
      if ((arena_.run().crossbuild_variants >> id & 1) != 0 && !variant.end_state &&
          id != supervisor_.leader())
        throw Error("variant {} follows the run's rules, so they cannot be replaced",
                    variant.number);
    }
    supervisor_.replace_rules(read_rules(path));
  }

  // Why no follower can join by way of the recording, or nothing if one can.
  std::string obstacle_to_replaying() const {
    if (recorder_ == nullptr) return "the run was started without --record";
    if (!recorder_->is_active()) return "the recording has stopped";
    if (options_.record_last != 0) return "the run keeps only the last part of its recording";
    return arena_.settings().lockstep != protocol::Lockstep::kOff
               ? "another build cannot join a run with --lockstep"
               : "";
  }

  // Returns the new variant's id. A copy that has replayed the recording may come to lead, so that
  // is the better way for it. If it cannot follow that history, it has to stay in place to do so.
  unsigned begin(const JoinRequest& request) {
    if (attempt_) throw Error("variant {} is still joining", joiner().number);
    if (request.at_exec) return join_at_exec(request);
    const std::string obstacle = obstacle_to_replaying();
    const bool is_copy = !request.build && request.rules.empty();
    if (is_copy && !obstacle.empty()) return seed({}, request.timeout);
    if (is_copy && has_other_build_led_) return seed({.is_standby = true}, request.timeout);
    if (!obstacle.empty()) throw Error(obstacle + "; another build can still join with --at-exec");
    replay(request);
    return attempt_->id;
  }

  unsigned join_at_exec(const JoinRequest& request) const {
    Build build = request.build.value_or(Build{});
    if (build.command.empty()) build.command = {options_.command.front()};
    if (build.overlay.empty() && build.replaced.empty()) {
      build.replaced = std::filesystem::canonical(supervisor_.variants.front().program.path);
      build.replacement =
          build.has_own_program ? std::filesystem::canonical(build.path) : build.replaced;
    }
    build.is_at_exec = true;
    if (!request.rules.empty()) replace_rules(request.rules);
    // It is there to be promoted, if the run allows that.
    return seed({.is_standby = arena_.settings().failover,
                 .follows_rules = true,
                 .build_at_exec = std::move(build)},
                request.timeout);
  }

  // The leader may be at a bad moment for a snapshot, as when it is just starting a process.
  unsigned seed(const Seeder::Order& order, double timeout) const {
    constexpr int kMostAttempts = 6;
    constexpr std::chrono::milliseconds kRest{100};
    const Clock::time_point began = Clock::now();
    for (int attempts = 1;; ++attempts) {
      try {
        return seeder_.add_copy(order);
      } catch (const Error&) {
        if (attempts == kMostAttempts ||
            Clock::now() - began > std::chrono::duration<double>(timeout))
          throw;
      }
      for (const Clock::time_point until = Clock::now() + kRest; Clock::now() < until;)
        supervisor_.loop.run_once(kRest);
    }
  }

  void replay(const JoinRequest& request) {
    protocol::Run& run = arena_.run();
    const unsigned id = supervisor_.find_free_id();
    if (!request.rules.empty()) replace_rules(request.rules);

    const Variant& first = supervisor_.variants.front();
    Build build = request.build ? complete_build(*request.build, options_.command) : first.build;
    Program program =
        request.build ? supervisor_.launcher.prepare(build, supervisor_.origin) : first.program;
    recording::Reader reader = recorder_->read_back();
    supervisor_.clear_id(id);
    auto catch_up =
        std::make_unique<recording::CatchUp>(supervisor_, *recorder_, std::move(reader), id);
    (request.build || !request.rules.empty() ? run.crossbuild_variants : run.first_build) |= 1U
                                                                                             << id;
    supervisor_.add_follower(id,
                             {supervisor_.last_number() + 1, std::move(build), std::move(program)});
    attempt_ = {std::move(catch_up), id, request.timeout};
    joiner().is_joining = true;
  }

  void give_up(const std::string& reason) {
    if (!attempt_) return;
    const unsigned id = attempt_->id;
    attempt_.reset();
    failures_[id] = reason;
    // The catch-up thread may have made it a reader of the live rings even after it was ended.
    arena_.run().followers.members &= ~(1U << id);
    supervisor_.end_variant(id, VariantState::kDropped);
    supervisor_.variants[id].is_joining = false;
  }

  void after_events() override {
    has_other_build_led_ |= (arena_.run().first_build >> supervisor_.leader() & 1) == 0;
    if (!attempt_) return;
    const std::uint64_t lag = arena_.lag_of(attempt_->id);
    if (lag < attempt_->least_lag)
      std::tie(attempt_->least_lag, attempt_->gained_at) = std::pair(lag, Clock::now());

    if (joiner().end_state) {
      give_up("it has diverged from the recording; the run's stderr and its report say how");
    } else if (const std::optional<std::string> failure = attempt_->catch_up->failure()) {
      give_up(*failure);
    } else if (attempt_->catch_up->is_complete()) {
      joiner().is_joining = false;
      attempt_.reset();
      // Each of the follower's processes has the file of second rings open, and could find there
      // what the others have read. So it is emptied.
      fallocate(
          arena_.replay_rings().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
          static_cast<off_t>(protocol::Geometry::ring_offset(arena_.geometry().ring_count())));
    } else if (processes_.pids(supervisor_.leader()).empty()) {
      give_up("the program has ended");
    } else if (Clock::now() - attempt_->gained_at >
               std::chrono::duration<double>(attempt_->timeout)) {
      give_up(
          fmt::format("it cannot catch up: it is {} calls behind, and has come no closer for {} s",
                      lag, attempt_->timeout));
    }
  }

  void check_followers(Duration /*elapsed*/, std::uint32_t evicted) override {
    if (attempt_ && (evicted >> attempt_->id & 1) != 0)
      give_up("it cannot keep up with the leader");
  }

  void on_drop(unsigned id, const std::string& reason) override {
    if (attempt_ && attempt_->id == id) give_up(reason);
  }

  void before_promotion() override { give_up("another variant has taken over"); }
  void on_finish() override { give_up("the program has ended"); }
  void on_id_reuse(unsigned id) override { failures_.erase(id); }

  void describe_variant(unsigned id, Json& variant) const override {
    if (failures_.contains(id)) variant["join_failure"] = failures_.at(id);
  }

  Seeder& seeder_;
  recording::Recorder* recorder_;
  std::optional<Attempt> attempt_;
  bool has_other_build_led_ = false;
  std::map<unsigned, std::string> failures_;  // By id.
};

}  // namespace

void add_join(Supervisor& supervisor, Commands& commands, Seeder& seeder,
              recording::Recorder* recorder) {
  supervisor.add<Join>(commands, seeder, recorder);
}

}  // namespace mvx
