#include "mvx/run/coordinator.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>

#include "mvx/recording/catch_up.h"
#include "mvx/recording/playback.h"
#include "mvx/resources.h"
#include "mvx/rules/toml_file.h"
#include "mvx/run/launcher.h"

namespace mvx {
namespace {

using protocol::DivergenceKind;
using protocol::Topic;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kStallCheckPeriod{200};
// A program can make any number of them.
constexpr std::size_t kMaxNotices = 100;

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
      arena_(options, builds_, rules_.rules,
             recording_ ? &recording_->prelude().settings : nullptr),
      channel_(arena_.geometry()),
      files_(arena_.run(), options.layout == Layout::kDisjoint || arena_.run().mixed),
      reporter_(loop_, {options.report_dir, options.on_report, options.max_reports}),
      processes_(loop_, [this](ProcessId process) { on_process_end(process); }),
      succession_(
          loop_, arena_, processes_, files_, [this] { read_messages(); },
          [this] { stop_recording({recording::End::Cause::kPromotion, 0}); }),
      launcher_(inheritance_, arena_, channel_.monitors_end()),
      variants_(builds_.size()),
      injector_(options.injections, options.seed, arena_.run().tools.injections) {
  if (!recording_)
    control_.emplace(loop_, options.name, std::bind_front(&Coordinator::on_request, this));
}

Coordinator::~Coordinator() = default;

int Coordinator::run() {
  // A bad path is better found before the program has run than after.
  Descriptor summary;
  if (!options_.summary.empty()) {
    summary = Descriptor(check(open(options_.summary.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666),
                               "cannot write the summary to " + quote(options_.summary.native())));
  }
  start_variants();
  supervise();
  stop_recording({recording::End::Cause::kExit, first_status().value_or(0)});
  finish_tools();
  if (summary.valid()) write_summary(std::move(summary));

  if (failure_) throw Error(*failure_);
  if (divergences_ != 0 && options_.divergence_exit_code != 0) return options_.divergence_exit_code;
  const int status = first_status().value_or(0);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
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
  start_tools();
  if (!options_.record.empty())
    recorder_ =
        std::make_unique<recording::Recorder>(options_.record, options_.record_limit, arena_);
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
  const pid_t pid = launcher_.launch(variant, program, origin_, *lifeline);
  arena_.slot(variant, kFirstSlot).real_pid = pid;
  if (variant == variants_.size()) variants_.emplace_back();
  variants_[variant].first_pid = pid;
  if (variant != leader()) variants_[variant].group = std::exchange(lifeline, std::nullopt);
  processes_.add({pid, variant, kFirstSlot}, std::move(lifeline));
}

void Coordinator::supervise() {
  loop_.watch(channel_.descriptor(), [this] { read_messages(); });
  loop_.watch(signals_.descriptor(), [this] { on_signals(); });
  for (Clock::time_point checked = Clock::now(); !processes_.empty() || succession_.has_keepers() ||
                                                 !first_status() || reporter_.is_busy();) {
    loop_.run_once(kStallCheckPeriod);
    serve_requests();
    if (join_) tend_join();
    if (playback_) tend_playback();
    if (!survivors_.empty() || succession_.has_killed_processes()) take_over();
    if (const Duration elapsed = Clock::now() - checked; elapsed >= kStallCheckPeriod) {
      checked += elapsed;
      // After a long gap, mvx has been stopped itself and knows nothing about that time.
      look_for_stalls(std::min<Duration>(elapsed, 2 * kStallCheckPeriod));
    }
    mention_full_arena();
  }
  on_signals();  // Leaves no zombie.
}

void Coordinator::write_summary(Descriptor file) {
  // It may be a pipe or a terminal, which has nothing to cut off.
  [[maybe_unused]] const int truncated =
      lseek(file.get(), 0, SEEK_CUR) == 0 ? ftruncate(file.get(), 0) : 0;
  loop_.write_file(std::move(file), to_json(summarise()), [this](int error) {
    if (error != 0) failure_.emplace("cannot write the summary: " + describe_errno(error));
  });
  while (loop_.is_writing()) loop_.run_once(kStallCheckPeriod);
}

void Coordinator::read_messages() {
  while (std::optional<Received> received = channel_.receive()) handle(*received);
}

void Coordinator::handle(Received& received) {
  const protocol::Message& message = received.message;
  if (message.variant >= variants_.size()) return;
  if (message.topic == Topic::kStarted) return on_process_start(received);
  if (succession_.handle(received)) return;
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  if (!sender || handle_for_tools(received, *sender)) return;
  const bool is_first = sender->pid == variants_[sender->variant].first_pid;
  if (message.topic == Topic::kOffer) {
    if (sender->variant == leader() || arena_.run().mixed) files_.offer(received.take_first());
    arena_.answer(sender->variant, message.slot);
  } else if (message.topic == Topic::kCannotRun && is_first &&
             arena_.totals(sender->variant).calls == 0) {
    const Error error =
        cannot_run(builds_[sender->variant].command.front(), message.error, message.notice);
    if (is_joining(sender->variant)) return give_up_join(error.what());
    if (!failure_) failure_ = error;
    end_all_variants();
  } else if (sender->variant == leader()) {
    handle_leader(received, *sender);
  } else {
    handle_follower(received, *sender);
  }
}

void Coordinator::handle_leader(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  if (message.topic == Topic::kNotice) {
    on_notice(message);
  } else if (message.topic == Topic::kEvidence) {
    if (recorder_) recorder_->add_evidence(message.slot, Descriptor(dup(received.first())));
    leader_evidence_[message.slot] = std::make_shared<Descriptor>(received.take_first());
  } else if (message.topic == Topic::kCode) {
    if (recorder_) recorder_->add_symbols(received.take_first());
    arena_.answer(sender.variant, message.slot);
  } else if (message.topic == Topic::kSource) {
    files_.add_source(message.index, message.generation, received.take_first());
  } else if (message.topic == Topic::kFailure) {
    failure_ = Error(blame_limits(printable(message.text.data())));
    // A process that cannot go on is no reason to end the rest of a server.
    if (sender.pid == variants_[sender.variant].first_pid) end_all_variants();
  }
}

void Coordinator::handle_follower(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  const unsigned variant = sender.variant;
  const std::string text = message.text.data();
  const bool may_take_over =
      !arena_.run().confined && !options_.stops_on_divergence() && !is_joining(variant);
  if (message.topic == Topic::kFetchFile) {
    send_descriptors(received.first(), {files_.known_file(message.index)});
  } else if (message.topic == Topic::kFetchMirror) {
    send_descriptors(received.first(), {files_.mirror(variant, message.index, message.generation)});
  } else if (message.topic == Topic::kFetchPrivateCopy) {
    send_descriptors(received.first(), {files_.private_copy(variant, text).get()});
  } else if (message.topic == Topic::kNotice && message.notice == protocol::Notice::kUnconfined) {
    on_notice(message);
  } else if (message.topic == Topic::kEvidence) {
    variants_[variant].last_evidence = std::move(received);
  } else if (message.topic == Topic::kPaused && playback_) {
    on_pause(message, sender);
  } else if (message.topic == Topic::kWarning) {
    if (variants_[variant].warnings.size() < kMaxNotices) {
      variants_[variant].warnings.insert(
          fmt::format("it would have written {} differently", quote(text)));
    }
  } else if (message.topic == Topic::kSurvived && may_take_over &&
             arena_.ring(message.slot).is_crashing) {
    survivors_.emplace(variant, Survivor{message.slot, finding_from(received, variant)});
  } else if (message.topic == Topic::kDivergence || message.topic == Topic::kSurvived) {
    if (options_.breakpoint.kind == protocol::Breakpoint::Kind::kAtDivergence &&
        !variants_[variant].fate)
      variants_[variant].debugged_pid = sender.pid;
    // A sanitizer's finding has no call.
    const bool crashed = message.divergence.follower.number ==
                             static_cast<std::uint64_t>(protocol::Pseudo::kFault) ||
                         (message.divergence.kind == DivergenceKind::kCrash &&
                          message.divergence.follower.number == protocol::kNoCall.number);
    diverge(crashed ? VariantState::kCrashed : VariantState::kDiverged,
            finding_from(received, variant));
  } else if (message.topic == Topic::kFailure) {
    diverge(variant, VariantState::kDropped, DivergenceKind::kUnsupported, blame_limits(text));
  }
}

void Coordinator::on_process_start(const Received& received) {
  const protocol::Message& message = received.message;
  const ProcessId process{message.real_pid, message.variant, message.slot};
  // A follower must not get mvx to kill, or wait for, a process of its choosing.
  const std::optional<ProcessId> sender = processes_.find(received.sender);
  const bool plausible = message.from_parent ? sender && sender->variant == process.variant
                                             : received.sender == process.pid;
  if (!plausible) return;

  std::uint32_t& announced = variants_[process.variant].announced_generation[process.slot];
  if (static_cast<std::int32_t>(message.generation - announced) > 0) {
    announced = message.generation;
    std::optional<Lifeline> lifeline;
    if (kills_by_pid(process.variant)) lifeline.emplace().tie_to(process.pid);
    processes_.add(process, std::move(lifeline));
    if (kills_by_pid(process.variant) && variants_[process.variant].fate)
      processes_.send_signal(process.pid, SIGKILL);
  }
  if (!message.from_parent) arena_.answer(process.variant, process.slot);
}

void Coordinator::on_process_end(ProcessId process) {
  // It may have announced a child, said why it had to end, or signalled its group.
  if (processes_.find(process.pid)) {
    read_messages();
    on_signals();
  }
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

void Coordinator::on_notice(const protocol::Message& message) {
  const std::string path = message.text.data();
  if (message.notice == protocol::Notice::kFixedAddress) {
    if (not_diversified_.size() < kMaxNotices) not_diversified_.insert(path);
  } else if (message.notice == protocol::Notice::kJemalloc) {
    not_diversified_.insert(
        "with jemalloc: threads' stacks and storage, and the first 2 MiB of each arena");
  } else if (message.notice != protocol::Notice::kNone && notices_.size() < kMaxNotices) {
    const std::string line = path.empty() ? std::string(explain(message.notice))
                                          : cannot_run(path, 0, message.notice).what();
    if (notices_.insert(line).second) say(line);
  }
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

void Coordinator::look_for_stalls(Duration elapsed) {
  for (unsigned id = 0; id < variants_.size(); ++id) {
    if (id == leader() || variants_[id].fate || processes_.pids(id).empty() || is_joining(id))
      continue;
    if (playback_) {
      if (has_stalled_in_replay(id, elapsed))
        diverge(id, VariantState::kDropped, DivergenceKind::kStall,
                fmt::format("it has got nowhere for {} s", options_.stall_timeout));
      continue;
    }
    const std::chrono::duration<double> debt =
        variants_[id].stall_watch.look(arena_, processes_, id, elapsed);
    // Lockstep needs a prompt follower, and so does a handover.
    if (arena_.run().confined && arena_.run().lockstep == protocol::Lockstep::kOff)
      variants_[id].spare_time.tend(variants_[id].stall_watch.last_look(), processes_.pids(id));
    if (debt.count() >= options_.stall_timeout) {
      diverge(id, VariantState::kDropped, DivergenceKind::kStall,
              fmt::format("it has held up the leader for more than {} s", options_.stall_timeout));
    }
  }
}

Finding Coordinator::finding_from(Received& received, unsigned variant) {
  const protocol::Message& message = received.message;
  Finding finding{variant,
                  message.divergence,
                  message.text.data(),
                  arena_.run().windows[leader()],
                  arena_.run().windows[variant],
                  std::make_shared<Descriptor>(received.take_first()),
                  message.divergence.leader_was_held ? leader_evidence_[message.slot] : nullptr};
  if (message.divergence.kind == DivergenceKind::kUnsupported)
    finding.reason = blame_limits(finding.reason);
  if (playback_) add_recorded_evidence(finding, message.slot);
  return finding;
}

void Coordinator::diverge(unsigned variant, VariantState fate, DivergenceKind kind,
                          std::string reason) {
  Finding finding{variant, divergence_without_calls(kind), std::move(reason)};
  std::optional<Received>& last = variants_[variant].last_evidence;
  if (kind == DivergenceKind::kStall && last &&
      last->message.index ==
          static_cast<std::uint32_t>(arena_.slot(variant, last->message.slot).calls.get())) {
    finding.follower_evidence = std::make_shared<Descriptor>(last->take_first());
  }
  if (playback_) add_recorded_evidence(finding, kFirstSlot);
  diverge(fate, std::move(finding));
}

void Coordinator::diverge(VariantState fate, Finding finding) {
  if (variants_[finding.variant].fate) return;
  // What a joining follower finds lies in the past.
  const bool stops = options_.stops_on_divergence() && !is_joining(finding.variant);
  // The leader goes first, or it would make the call that it is being held at.
  if (stops) end_leader();
  end_variant(finding.variant, fate);
  if (stops) end_all_variants();
  report(std::move(finding));
}

void Coordinator::report(Finding finding) {
  ++divergences_;
  finding.program = builds_[finding.variant].command.front();
  reporter_.report(finding);
}

void Coordinator::end_leader() {
  if (!processes_.pids(leader()).empty()) end_variant(leader(), VariantState::kDropped);
}

void Coordinator::end_variant(unsigned variant, VariantState fate) {
  if (variants_[variant].fate) return;
  variants_[variant].fate = fate;
  if (variants_[variant].debugged_pid == 0) dismiss(variant);
}

void Coordinator::dismiss(unsigned variant) {
  variants_[variant].spare_time.end(processes_.pids(variant));  // Dying takes time too.
  if (kills_by_pid(variant)) {
    for (const pid_t pid : processes_.pids(variant)) processes_.send_signal(pid, SIGKILL);
  }
  variants_[variant].group.reset();
  if (variant == leader()) return;
  // A leader that has been sent SIGKILL may run on for a moment, and must stay held.
  if (!variants_[leader()].fate) arena_.run().followers.members &= ~(1U << variant);
  files_.drop_mirrors(variant);
  if (!arena_.has_followers()) succession_.end_keepers();
}

void Coordinator::end_all_variants() {
  end_leader();
  for (unsigned id = 0; id < variants_.size(); ++id) {
    if (id != leader()) end_variant(id, VariantState::kDropped);
  }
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
    for (std::size_t i = 0; i < rules_.names.size(); ++i) {
      const std::uint64_t hits = arena_.header(id).rule_hits[i];
      if (hits != 0 || (id != 0 && !is_control)) variant.rule_hits[rules_.names[i]] = hits;
    }
  }
  if (injector_.is_on()) summary.injections = {injector_.count(), injector_.seed()};
  return summary;
}

}  // namespace mvx
