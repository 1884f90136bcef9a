// The coordinator's part in `--record` and `mvx join`.
#include <fcntl.h>
#include <fmt/core.h>

#include "mvx/control/join_request.h"
#include "mvx/recording/catch_up.h"
#include "mvx/run/coordinator.h"

namespace mvx {

void Coordinator::start_recording(const Program& leaders) {
  recording::Prelude prelude{leaders.path, std::filesystem::current_path(), leaders.arguments,
                             leaders.environment};
  prelude.settings.blocked_signals = origin_.blocked_signals;
  prelude.settings.ignored_signals = origin_.ignored_signals;
  prelude.settings.stack_limit = origin_.stack_limit;
  recorder_->begin(prelude);
  files_.on_new_file = std::bind_front(&recording::Recorder::add_file, recorder_.get());
}

void Coordinator::stop_recording(recording::End end) {
  if (!recorder_) return;
  if (join_)
    give_up_join(end.cause == recording::End::Cause::kExit ? "the program has ended"
                                                           : "another variant has taken over");
  const Tap::Hold hold = tap_->hold();
  recorder_->stop(end);
}

void Coordinator::adopt_rules(const std::string& path) {
  for (unsigned id = 0; id < variants_.size(); ++id) {
    if ((arena_.run().loose >> id & 1) != 0 && !variants_[id].fate)
      throw Error(
          fmt::format("variant {} follows the run's rules, so they cannot be replaced", id));
  }
  rules_ = read_rules(path);
  arena_.set_rules(rules_.rules);
  arena_.run().rules.have_changed = true;
}

unsigned Coordinator::join(const JoinRequest& request) {
  protocol::Run& run = arena_.run();
  const auto id = static_cast<unsigned>(variants_.size());
  if (!recorder_) throw Error("the run was started without --record");
  if (!recorder_->is_active()) throw Error("the recording has stopped");
  if (run.lockstep != protocol::Lockstep::kOff)
    throw Error("a follower cannot join a run with --lockstep");
  if (join_) throw Error(fmt::format("variant {} is still joining", join_->variant));
  if (id == protocol::kMaxVariants)
    throw Error(fmt::format("the run has had {} variants, which is the most", id));
  if (!request.rules.empty()) adopt_rules(request.rules);

  const Build build =
      request.build ? complete_build(*request.build, options_.command) : builds_.front();
  const Program program = request.build ? launcher_.prepare(build, origin_) : first_program_;
  auto catch_up = std::make_unique<recording::CatchUp>(loop_, arena_, *tap_, *recorder_, id);
  run.builds[id] = build.files;
  const bool is_loose = request.build || !request.rules.empty();
  run.loose = (run.loose & ~(1U << id)) | (is_loose ? 1U << id : 0);
  if (!is_loose) run.first_build |= 1U << id;
  launch(id, program);
  builds_.push_back(build);
  join_ = {std::move(catch_up), id, request.patience, UINT64_MAX, std::chrono::steady_clock::now()};
  return id;
}

void Coordinator::give_up_join(const std::string& reason) {
  const unsigned id = join_->variant;
  join_.reset();
  variants_[id].join_failure = reason;
  // It may have been attached after it was ended.
  arena_.run().followers.members &= ~(1U << id);
  end_variant(id, VariantState::kDropped);
}

void Coordinator::tend_join() {
  const unsigned id = join_->variant;
  const auto now = std::chrono::steady_clock::now();
  const std::uint64_t leaders = arena_.totals(leader()).progress;
  const std::uint64_t lag = leaders - std::min(leaders, arena_.totals(id).progress);
  if (lag < join_->least_lag) std::tie(join_->least_lag, join_->gained_at) = std::pair(lag, now);

  if (variants_[id].fate) {
    give_up_join("it has diverged from the recording; the run's stderr and its report say how");
  } else if (const std::optional<std::string> failure = join_->catch_up->failure()) {
    give_up_join(*failure);
  } else if (join_->catch_up->is_complete()) {
    variants_[id].stall_watch.restart();
    join_.reset();
    // Each of its processes has that file, with what all of them have read.
    fallocate(arena_.replay_rings().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              static_cast<off_t>(protocol::Geometry::ring_offset(arena_.geometry().ring_count())));
  } else if (processes_.pids(leader()).empty()) {
    give_up_join("the program has ended");
  } else if (std::chrono::duration<double>(now - join_->gained_at).count() > join_->patience) {
    give_up_join(
        fmt::format("it cannot catch up: it is {} calls behind, and has come no closer for {} s",
                    lag, join_->patience));
  }
}

}  // namespace mvx
