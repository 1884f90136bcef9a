#include "mvx/divergence/divergences.h"

#include <fmt/core.h>

#include "mvx/base/json.h"
#include "mvx/base/resources.h"
#include "mvx/base/utc.h"
#include "mvx/report/report_json.h"

namespace mvx {

using protocol::DivergenceKind;
using protocol::Topic;

Divergences::Divergences(Supervisor& supervisor)
    : Feature(supervisor), reporter_(supervisor.loop, options_) {
  for (const Topic topic : {Topic::kDivergence, Topic::kSurvived})
    on(topic, From::kFollower, std::bind_front(&Divergences::on_divergence, this));
  on(Topic::kEvidence, From::kLeader, [this](Received& received) {
    leader_evidence_[received.message.slot] = std::make_shared<Descriptor>(received.take_first());
  });
  on(Topic::kEvidence, From::kFollower, [this](Received& received) {
    received.attached.resize(1);
    stall_evidence_[received.variant()] = {received.message, std::move(received.attached)};
  });
  on(Topic::kFailure, From::kFollower, [this](Received& received) {
    diverge(received.variant(), VariantState::kDropped, DivergenceKind::kUnsupported,
            blame_limits(received.text()));
  });
}

Finding Divergences::finding_in(Received& received, Descriptor evidence) {
  const protocol::Message& message = received.message;
  const protocol::Divergence& divergence = message.divergence;
  Finding finding{message.variant, divergence, received.text(),
                  supervisor_.is_replayed(message.variant)
                      ? arena_.run().recorded_leader.window
                      : arena_.settings().windows[supervisor_.leader()],
                  arena_.settings().windows[message.variant]};
  finding.slot = message.slot;
  finding.follower_evidence = std::make_shared<Descriptor>(std::move(evidence));
  if (divergence.leader_was_held) finding.leader_evidence = leader_evidence_[message.slot];
  if (arena_.run().descents[message.variant].is_perturbed) {
    if (arena_.settings().scatters)
      finding.displacement = protocol::Displacement::of_variant(message.variant);
    finding.has_heap_fill = arena_.settings().fills_heap;
    // It follows as another build does, but no rule is to be suggested for its bugs.
    finding.divergence.follows_rules &= arena_.settings().continues;
  }
  if (divergence.kind == DivergenceKind::kUnsupported)
    finding.reason = blame_limits(finding.reason);
  if (add_evidence) add_evidence(finding, message.slot);
  return finding;
}

void Divergences::on_divergence(Received& received) {
  const protocol::Message& message = received.message;
  const protocol::Divergence& divergence = message.divergence;
  Finding finding = finding_in(received, received.take_first());
  if (message.topic == Topic::kSurvived && on_survivor && on_survivor(finding, message.slot))
    return;
  // When a sanitizer ends the follower, there is neither a fault nor a call.
  const bool crashed =
      is_fault(divergence.follower) || (divergence.kind == DivergenceKind::kCrash &&
                                        divergence.follower.number == protocol::kNoCall.number);
  diverge(crashed ? VariantState::kCrashed : VariantState::kDiverged, std::move(finding));
}

void Divergences::diverge(unsigned id, VariantState state, DivergenceKind kind,
                          std::string reason) {
  Finding finding{id, divergence_without_calls(kind), std::move(reason)};
  if (kind == DivergenceKind::kStall && stall_evidence_.contains(id)) {
    // The evidence has the thread's count of calls, and is out of date if it has made any since.
    Received& last = stall_evidence_[id];
    if (last.message.index ==
        static_cast<std::uint32_t>(arena_.slot(id, last.message.slot).calls.get()))
      finding.follower_evidence = std::make_shared<Descriptor>(last.take_first());
  }
  if (add_evidence) add_evidence(finding, kFirstSlot);
  diverge(state, std::move(finding));
}

void Divergences::diverge(VariantState state, Finding finding) {
  const Variant& variant = supervisor_.variants[finding.variant];
  if (variant.end_state) return;
  // It has yet to run any of the program's code.
  if (variant.is_seeding) return supervisor_.drop(finding.variant, describe_difference(finding));
  // A joining follower has diverged from the past, which stopping the run could not undo.
  const bool stops = options_.stops_on_divergence() && !variant.is_joining;
  // The leader is ended first, or it would make the call that it is being held at.
  if (stops) supervisor_.end_leader();
  supervisor_.end_variant(finding.variant, state);
  if (stops) supervisor_.end_all_variants();
  report(std::move(finding));
}

void Divergences::report(Finding finding, const Reporter::OnSaved& on_saved) {
  if (!finding.key) ++count_;
  const Variant& variant = supervisor_.variants[finding.variant];
  finding.variant = variant.number;
  if (cut_window) finding.save_window = cut_window();
  finding.command = variant.build.command;
  finding.folder = supervisor_.origin.folder;
  if (std::error_code gone; finding.folder.empty())
    finding.folder = std::filesystem::current_path(gone);
  if (divert) return divert(finding);
  const Json latest = {{"time", utc_text(time(nullptr), "%FT%TZ")},
                       {"timestamp", time(nullptr)},
                       {"variant", finding.variant},
                       {"kind", kind_of(finding)},
                       {"message", describe_difference(finding)}};
  last_ = latest;
  reporter_.report(finding,
                   [=, this](const Reporter::Draft& draft, const std::filesystem::path& path) {
                     if (last_ == latest && !path.empty())
                       last_["report"] = std::filesystem::absolute(path);
                     if (on_saved) on_saved(draft, path);
                   });
}

bool Divergences::on_process_end(ProcessId process, std::optional<int> /*status*/) {
  if (process.variant != supervisor_.leader() &&
      arena_.slot(process.variant, process.slot).following)
    diverge(process.variant, VariantState::kCrashed, DivergenceKind::kCrash,
            fmt::format("its process {} was killed", process.pid));
  return false;
}

void Divergences::on_finish() {
  if (count_ != 0 && options_.divergence_exit_code != 0 && !supervisor_.exit_status)
    supervisor_.exit_status = options_.divergence_exit_code;
}

void Divergences::describe_run(Json& run) const {
  run["divergences"] = run["divergences"].get<std::uint64_t>() + count_;
  run["last_divergence"] = last_;
}

}  // namespace mvx
