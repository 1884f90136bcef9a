#include "mvx/replay/replay.h"

#include <fmt/core.h>

#include "mvx/divergence/stall_watch.h"
#include "mvx/replay/checkpoint.h"
#include "mvx/replay/debugger.h"
#include "mvx/replay/playback.h"

namespace mvx {
namespace {

using recording::End;

// If a recording stops before the program does, its followers never exit. One that has made no
// progress for this long is taken to have reached the end.
constexpr std::chrono::milliseconds kQuietAtEnd{300};

const char* why_it_ends(End::Cause cause) {
  if (cause == End::Cause::kSizeLimit) return "it reached its size limit";
  if (cause == End::Cause::kReport) return "it was saved with a report";
  return cause == End::Cause::kWriteError ? "no more could be written"
                                          : "another variant took over";
}

void adopt_settings(const SharedArena& arena, const recording::Prelude& prelude, Layout layout) {
  protocol::Settings& settings = arena.unsealed_settings();
  const recording::Settings& recorded = prelude.settings;
  settings.behaviours = prelude.behaviours;
  settings.failover = recorded.failover;
  settings.lockstep = recorded.lockstep;
  settings.relaxed = recorded.relaxed;
  settings.rewrite = recorded.rewrite;
  settings.rewrite_calls &= settings.rewrite;
  settings.trap_cpuid = recorded.trap_cpuid;
  settings.layouts_differ = recorded.layouts_differ;
  settings.standard_streams = recorded.standard_streams;
  settings.windows = recorded.windows;
  settings.has_code_layout = recorded.has_code_layout;
  if (recorded.common_window != 0) settings.common_window = recorded.common_window;
  if (layout == Layout::kSame) settings.windows.fill(recorded.windows.front());
  // The recording's files fill this table from the start, and this machine's from the end.
  arena.run().first_known_file = arena.run().known_file_count = protocol::kMaxKnownFiles;
}

class Replay : public Feature {
 public:
  Replay(Supervisor& supervisor, Divergences& divergences, recording::Reader reader)
      : Feature(supervisor),
        divergences_(divergences),
        debugger_(supervisor.add<Debugger>()),
        reader_(std::move(reader)) {
    const recording::Prelude& prelude = reader_.prelude();
    const recording::Settings& settings = prelude.settings;
    adopt_settings(arena_, prelude, options_.layout);
    for (const Variant& variant : supervisor.variants) {
      std::uint64_t& window = arena_.unsealed_settings().windows[variant.number];
      if (variant.build.has_own_program)
        window = required_window(variant.build, variant.number).value_or(window);
    }
    // Rules are turned round for a copy of the first build once another build has come to lead.
    arena_.run().first_build = (1U << options_.copies()) - 1;
    supervisor.origin = {settings.blocked_signals, settings.ignored_signals, settings.stack_limit,
                         prelude.environment, prelude.folder};
    supervisor.variants.front().program = {prelude.path, prelude.arguments, prelude.environment};
    if (settings.has_checkpoint) checkpoint_ = recording::seed_from_checkpoint(supervisor, reader_);
    divergences.add_evidence = std::bind_front(&Replay::add_recorded_evidence, this);
  }

 private:
  void add_recorded_evidence(Finding& finding, std::uint32_t slot) const {
    finding.recorded_file = std::bind_front(&FileStore::recorded_file, &supervisor_.file_store);
    if (!finding.divergence.leader_was_held) return;
    finding.leader_evidence = std::make_shared<Descriptor>(recording::find_evidence(
        options_.replay, slot, arena_.slot(finding.variant, slot).progress.get()));
  }

  void on_start() override {
    playback_.emplace(supervisor_, std::move(reader_), checkpoint_);
    // There is no program to pass signals on to, so they end mvx, and the followers with it.
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGPIPE})
      sigaddset(&signals, signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  }

  void on_drop(unsigned id, const std::string& reason) override {
    if (supervisor_.variants[id].is_seeding)
      supervisor_.fail(Error("cannot restore the recording's checkpoint: " + reason));
  }

  // No leader is held up here, so a follower that is merely slow has not stalled.
  void check_followers(Duration elapsed, std::uint32_t /*evicted*/) override {
    for (unsigned id = 1; id < supervisor_.variants.size(); ++id) {
      if (supervisor_.variants[id].end_state || processes_.pids(id).empty() ||
          supervisor_.variants[id].is_seeding || debugger_.has_stopped(id))
        continue;
      const std::chrono::duration<double> debt =
          watches_[id].look_without_leader(supervisor_, id, elapsed, playback_->awaits_followers());
      if (playback_->is_incomplete()) {
        if (debt >= kQuietAtEnd) supervisor_.end_variant(id, VariantState::kExited);
      } else if (debt.count() >= options_.stall_timeout) {
        divergences_.diverge(id, VariantState::kDropped, protocol::DivergenceKind::kStall,
                             fmt::format("it has got nowhere for {} s", options_.stall_timeout));
      }
    }
  }

  void tell_of_handovers(bool has_diverged) const {
    if (const unsigned count = playback_->takeovers(); count != 0) {
      say("the recorded leader crashed or was killed {}, and a follower took over",
          count == 1 ? "once" : fmt::format("{} times", count));
    }
    if (has_diverged && playback_->follows_other_build() && options_.rules.empty())
      say("another build has come to lead in the recording, so the follower may need --rules");
  }

  // Once all has been fed and the followers are gone, variant 0 ends as the recorded program did.
  void after_events() override {
    const recording::Feeder* feeder = playback_->result();
    if (feeder == nullptr || !processes_.empty() || supervisor_.first_status()) return;
    const End end = feeder->ending().value_or(End{});
    supervisor_.variants.front().first_status = end.status;
    const bool has_diverged = divergences_.count() != 0;
    tell_of_handovers(has_diverged);
    if (const std::optional<Error>& failure = feeder->failure()) {
      if (has_diverged) return say(failure->what());
      supervisor_.failure = failure;
    } else if (end.cause != End::Cause::kExit) {
      say("{}{}", "the recording ends before the program does, since ", why_it_ends(end.cause));
    }
    if (const int error = playback_->print_error(); error != 0 && !has_diverged)
      supervisor_.fail(Error("cannot print the recorded output: " + describe_errno(error)));
  }

  Divergences& divergences_;
  const Debugger& debugger_;
  recording::Reader reader_;  // Until the playback takes it.
  std::optional<recording::Checkpoint> checkpoint_;
  std::optional<recording::Playback> playback_;
  std::map<unsigned, StallWatch> watches_;
};

}  // namespace

void add_replay(Supervisor& supervisor, Divergences& divergences, recording::Reader reader) {
  supervisor.add<Replay>(divergences, std::move(reader));
}

}  // namespace mvx
