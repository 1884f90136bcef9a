#include "mvx/join/join.h"

#include <fmt/core.h>

#include "mvx/control/join_request.h"
#include "mvx/join/catch_up.h"

namespace mvx {
namespace {

class Join : public Feature {
 public:
  Join(Supervisor& supervisor, Commands& commands, recording::Recorder* recorder)
      : Feature(supervisor), recorder_(recorder) {
    commands.add("join", [this](const Json& request, Json& answer) {
      begin(JoinRequest::from_json(request));
      answer["variant"] = joiner().number;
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

  void begin(const JoinRequest& request) {
    protocol::Run& run = arena_.run();
    if (recorder_ == nullptr) throw Error("the run was started without --record");
    if (!recorder_->is_active()) throw Error("the recording has stopped");
    if (run.settings.lockstep != protocol::Lockstep::kOff)
      throw Error("a follower cannot join a run with --lockstep");
    if (attempt_) throw Error("variant {} is still joining", joiner().number);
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
    supervisor_.add_follower(id, std::move(build), std::move(program));
    attempt_ = {std::move(catch_up), id, request.timeout};
    joiner().is_joining = true;
  }

  void give_up(const std::string& reason) {
    if (!attempt_) return;
    const unsigned id = attempt_->id;
    joiner().is_joining = false;
    attempt_.reset();
    failures_[id] = reason;
    // The catch-up thread may have made it a reader of the live rings even after it was ended.
    arena_.run().followers.members &= ~(1U << id);
    supervisor_.end_variant(id, VariantState::kDropped);
  }

  void after_events() override {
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

  recording::Recorder* recorder_;
  std::optional<Attempt> attempt_;
  std::map<unsigned, std::string> failures_;  // By id.
};

}  // namespace

void add_join(Supervisor& supervisor, Commands& commands, recording::Recorder* recorder) {
  supervisor.add<Join>(commands, recorder);
}

}  // namespace mvx
