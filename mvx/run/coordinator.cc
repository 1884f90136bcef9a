#include "mvx/run/coordinator.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include "mvx/recording/catch_up.h"
#include "mvx/recording/playback.h"
#include "mvx/run/launcher.h"

namespace mvx {
namespace {

using protocol::DivergenceKind;
using Clock = std::chrono::steady_clock;

Origin origin_of(const recording::Prelude& prelude) {
  const recording::Settings& settings = prelude.settings;
  return {settings.blocked_signals, settings.ignored_signals, settings.stack_limit,
          prelude.environment, prelude.folder};
}

}  // namespace

Coordinator::Coordinator(const RunOptions& options, std::optional<recording::Reader> recording)
    : options_(options),
      recording_(std::move(recording)),
      origin_(recording_ ? origin_of(recording_->prelude()) : Origin::of_mvx(inheritance_)),
      builds_(plan_builds(options)),
      rules_(options.rules.empty() ? RulesFile{} : read_rules(options.rules)),
      arena_(options, builds_, rules_.rules, recording_ ? &recording_->prelude() : nullptr),

      files_(arena_.run(), options.layout == Layout::kDisjoint || arena_.run().mixed),
      reporter_(loop_, {options.report_dir, options.on_report, options.max_reports}),
      processes_(loop_, [this](ProcessId process) { on_process_end(process); }),
      succession_(
          loop_, arena_, processes_, files_, [this] { read_messages(); },
          [this] { stop_recording({recording::End::Cause::kPromotion, 0}); }),
      launcher_(inheritance_, arena_),
      variants_(builds_.size()),
      injector_(options.injections, options.seed, arena_.run().tools.injections) {
  if (!recording_)
    control_.emplace(loop_, options.name, std::bind_front(&Coordinator::on_request, this));
}

Coordinator::~Coordinator() = default;

Ending Coordinator::run() {
  start_variants();
  supervise();
  stop_recording({recording::End::Cause::kExit, first_status().value_or(0)});
  finish_tools();
  if (outputs_->are_kept() && outputs_->summary() != nullptr) write_summary(*outputs_->summary());

  if (failure_) throw Error(*failure_);
  if (has_failed_in_part_) return {kFailureStatus};
  if (divergences_ != 0 && options_.divergence_exit_code != 0)
    return {options_.divergence_exit_code};
  return Ending::like_process(first_status().value_or(0));
}

std::vector<Program> Coordinator::prepare_programs() {
  const recording::Prelude* recorded = recording_ ? &recording_->prelude() : nullptr;
  first_program_ = recorded != nullptr
                       ? Program{recorded->path, recorded->arguments, recorded->environment}
                       : launcher_.prepare(builds_.front(), origin_);
  std::vector<Program> programs(options_.copies(), first_program_);
  for (Build& build : std::span(builds_).subspan(programs.size())) {
    // It is going to start in the recorded folder.
    if (recorded != nullptr)
      build.path = build.files.has_own_program
                       ? std::filesystem::absolute(find_program(build.command.front())).native()
                       : recorded->path;
    programs.push_back(launcher_.prepare(build, origin_));
  }
  return programs;
}

void Coordinator::start_variants() {
  std::vector<Program> programs = prepare_programs();
  open_outputs(programs);
  start_tools();
  if (const recording::RecordingFile* file = outputs_->recording())
    recorder_ = std::make_unique<recording::Recorder>(*file, options_.record_limit, arena_);
  // The leader comes first, since the environment may have to name it.
  if (!recording_) {
    launch(0, programs.front());
    const pid_t pid = variants_.front().first_pid;
    for (Program& program : programs) readdress_sockets(program.environment, pid);
    readdress_sockets(first_program_.environment, pid);
    readdress_sockets(origin_.environment, pid);
  }
  if (recorder_) start_recording(first_program_);
  std::vector<RingReader*> readers{recorder_.get(), tracer_.get()};
  std::erase(readers, nullptr);
  if (!readers.empty()) tap_.emplace(arena_, readers);
  if (recording_) start_playback();
  for (unsigned id = 1; id < programs.size(); ++id) launch(id, programs[id]);
  if (!playback_) inheritance_.let_go_of_descriptors();
}

void Coordinator::launch(unsigned variant, const Program& program) {
  std::optional<Lifeline> lifeline(std::in_place);
  open_channel(variant);
  const pid_t pid = launcher_.launch(variant, program, origin_, *lifeline,
                                     channels_[variant].take_monitors_end().get());
  arena_.slot(variant, kFirstSlot).real_pid = pid;
  if (variant == variants_.size()) variants_.emplace_back();
  variants_[variant].first_pid = pid;
  if (variant != leader()) variants_[variant].group = std::exchange(lifeline, std::nullopt);
  // One that is promoted leaves its group.
  if (variant != leader() && kills_by_pid(variant)) lifeline.emplace().tie_to(pid);
  processes_.add({pid, variant, kFirstSlot}, std::move(lifeline));
}

void Coordinator::supervise() {
  loop_.watch(signals_.descriptor(), [this] { on_signals(); });
  guards_.note_change();
  while (!processes_.empty() || succession_.has_keepers() || !first_status() ||
         reporter_.is_busy()) {
    loop_.run_once(std::min<Clock::duration>(kStallCheckPeriod, guards_.tend()));
    keep_outputs_if_started();
    serve_requests();
    if (join_) tend_join();
    if (playback_) tend_playback();
    if (!survivors_.empty() || succession_.has_killed_processes()) take_over();
    drop_evicted_followers();
    if (Clock::now() - stalls_checked_at_ >= kStallCheckPeriod) {
      look_for_stalls();
      arena_.rings().tidy();
    }
    mention_full_arena();
  }
  on_signals();  // Leaves no zombie.
  keep_outputs_if_started();
}

void Coordinator::write_summary(files::OutputFile& file) {
  if (!file.write(to_json(summarise())))
    failure_.emplace("cannot write the summary: " + describe_errno(errno));
}

void Coordinator::on_process_end(ProcessId process) {
  guards_.note_change();
  // It may have announced a child, said why it had to end, or signalled its group.
  if (processes_.find(process.pid)) {
    read_messages();
    on_signals();
  }
  drop_evicted_followers();
  processes_.remove(process.pid);
  const auto reaped = statuses_.extract(process.pid);
  const bool may_have_heir =
      process.variant == leader() && !variants_[leader()].fate && !options_.stops_on_divergence();
  if (process.variant == leader()) {
    if (!may_have_heir) arena_.ring(process.slot).doomed = true;
    if (succession_.on_leader_process_end(process,
                                          reaped ? std::optional(reaped.mapped()) : std::nullopt))
      return;
  }
  const bool is_untimely =
      process.variant != leader() && arena_.slot(process.variant, process.slot).following;
  if (is_untimely && variants_[process.variant].is_debugged) {
    end_variant(process.variant, VariantState::kDropped);
  } else if (is_untimely) {
    diverge(process.variant, VariantState::kCrashed, DivergenceKind::kCrash,
            fmt::format("its process {} was killed", process.pid));
  }
  if (variants_[process.variant].debugged_pid == process.pid) dismiss(process.variant);
  arena_.release_process(process.variant, process.pid, process.slot);
  arena_.rings().tidy();
}

void Coordinator::on_signals() {
  signals_.forward(processes_, leader());
  signals_.reap([this](pid_t pid, int status) {
    if (processes_.find(pid)) statuses_[pid] = status;
    for (Variant& variant : variants_) {
      if (pid == variant.first_pid && !variant.first_status) variant.first_status = status;
    }
  });
}

// The program sees only EAGAIN, and nobody would think of this cause.
void Coordinator::mention_full_arena() {
  const std::uint32_t room = arena_.geometry().slot_count;
  if (room == protocol::kMaxSlots || arena_.slots_used() < room || playback_) return;
  const std::string line = fmt::format(
      "the limit on file size (ulimit -H -f) lets the program have {} {} at a time, in all "
      "processes",
      room, room == 1 ? "thread" : "threads");
  if (notices_.insert(line).second) say(line);
}

Summary Coordinator::summarise() const {
  Summary summary{control_ ? control_->name() : "", divergences_, {}, not_diversified_};
  const bool crashed = first_status() && WIFSIGNALED(*first_status());
  for (unsigned id = 0; id < variants_.size(); ++id) {
    const std::vector<pid_t> pids = processes_.pids(id);
    const VariantState natural = !pids.empty() ? VariantState::kRunning
                                 : crashed     ? VariantState::kCrashed
                                               : VariantState::kExited;
    const bool is_control = id != 0 && id < options_.copies() && builds_.size() > options_.copies();
    VariantSummary& variant =
        summary.variants.emplace_back(VariantSummary{id == leader(),
                                                     variants_[id].fate.value_or(natural),
                                                     pids,
                                                     arena_.totals(id),
                                                     is_control,
                                                     {},
                                                     variants_[id].warnings,
                                                     is_joining(id),
                                                     variants_[id].join_failure});
    variant.is_confined =
        !variant.leads && arena_.run().confined && !variants_[id].lacks_confinement;
    for (std::size_t i = 0; i < rules_.names.size(); ++i) {
      const std::uint64_t hits = arena_.header(id).rule_hits[i];
      if (hits != 0 || (id != 0 && !is_control)) variant.rule_hits[rules_.names[i]] = hits;
    }
  }
  if (injector_.is_on()) summary.injections = {injector_.count(), injector_.seed()};
  return summary;
}

}  // namespace mvx
