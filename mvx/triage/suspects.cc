#include "mvx/triage/suspects.h"

#include <csignal>
#include <map>

#include "interpose/syscalls/meanings.h"
#include "mvx/report/sanitizer_text.h"

namespace mvx::triage {
namespace {

using protocol::CrashStep;
using protocol::DivergenceKind;
using Kind = Sighting::Kind;
using Crashes = std::map<std::pair<unsigned, std::uint32_t>, Finding>;  // By variant and slot.

bool is_in_handler(const Finding& step) {
  const Side side = examine(step.follower_evidence.get(), step.divergence.follower, {}, true);
  return std::ranges::any_of(side.backtrace, &Frame::is_interrupted);
}

// If a thread has died in the handler of a crash, the crash is what counts.
Crashes crashes_in(const std::vector<Sighting>& sightings) {
  Crashes handled;
  Crashes fatal;
  for (const Sighting& sighting : sightings) {
    if (sighting.kind != Kind::kCrash) continue;
    const Finding& step = sighting.finding;
    const std::pair thread(step.variant, step.slot);
    if (static_cast<CrashStep>(sighting.value) == CrashStep::kHandled) {
      handled[thread] = step;
    } else if (handled.contains(thread) && is_in_handler(step)) {
      fatal.emplace(thread, handled[thread]);
    } else if (static_cast<CrashStep>(sighting.value) == CrashStep::kFatal) {
      fatal.emplace(thread, step);
    }
  }
  return fatal;
}

// A signal that a thread sends itself is a crash as well, though the thread has not faulted.
protocol::Entry as_crash(const protocol::Entry& entry) {
  if (crash_signal(entry) != 0) return entry;
  const auto signal = static_cast<std::uint64_t>(
      description_of(entry).value_of(interpose::syscalls::Meaning::kSignalNumber, entry.arguments));
  return {static_cast<std::uint64_t>(protocol::Pseudo::kFault), {signal}};
}

Finding of_leader(DivergenceKind kind, std::string reason) {
  return {
      .divergence = divergence_without_calls(kind), .reason = std::move(reason), .is_brief = true};
}

// Adds the leader's crash to the divergence that is about it, or else as a finding of its own.
void add_leaders_crash(std::vector<Finding>& findings, const Finding& crash, const Crashes& all) {
  auto finding = std::ranges::find_if(findings, [&](const Finding& divergence) {
    return divergence.slot == crash.slot && (divergence.divergence.kind == DivergenceKind::kCrash ||
                                             crash_signal(divergence.divergence.leader) != 0);
  });
  const protocol::Entry entry = as_crash(crash.divergence.follower);
  if (finding == findings.end()) {
    finding = findings.insert(finding, of_leader(DivergenceKind::kCrash, action_of(entry)));
    const auto followers = std::ranges::find_if(all, [&](const auto& other) {
      return other.first.first != 0 && other.first.second == crash.slot;
    });
    if (followers != all.end()) {
      finding->divergence.follower = as_crash(followers->second.divergence.follower);
      finding->follower_evidence = followers->second.follower_evidence;
      finding->leader_window = followers->second.leader_window;
      finding->follower_window = followers->second.follower_window;
    }
  }
  finding->divergence.leader = entry;
  finding->leader_evidence = crash.follower_evidence;
}

bool is_crash_status(int status) {
  constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};
  return WIFSIGNALED(status) && std::ranges::count(kSignals, WTERMSIG(status)) != 0;
}

std::vector<Finding> findings_in(const Observation& observation) {
  std::vector<Finding> findings;
  for (const Sighting& sighting : observation.sightings) {
    if (sighting.kind == Kind::kDivergence) findings.push_back(sighting.finding);
  }
  const Crashes crashes = crashes_in(observation.sightings);
  // What a handler or a sanitizer says about a crash is full of addresses.
  const bool has_sanitizer_text = !sanitizer_report_in(observation.output[1]).empty();
  std::erase_if(findings, [&](const Finding& finding) {
    return crashes.contains({0, finding.slot}) &&
           finding.divergence.kind != DivergenceKind::kCrash &&
           (has_sanitizer_text || is_in_handler(finding));
  });
  for (const auto& [thread, crash] : crashes) {
    if (thread.first == 0) add_leaders_crash(findings, crash, crashes);
  }
  for (const Sighting& sighting : observation.sightings) {
    if (sighting.kind == Kind::kHang) {
      findings.emplace_back(of_leader(DivergenceKind::kHang, "did not finish in time"))
          .leader_evidence = sighting.finding.follower_evidence;
    } else if (sighting.kind == Kind::kFailure) {
      findings.push_back(of_leader(DivergenceKind::kUnsupported, sighting.finding.reason));
    }
  }
  // The kernel has ended it, and the monitor has had no say.
  if (crashes.empty() && is_crash_status(observation.status)) {
    const protocol::Entry entry{static_cast<std::uint64_t>(protocol::Pseudo::kFault),
                                {static_cast<std::uint64_t>(WTERMSIG(observation.status))}};
    findings.emplace_back(of_leader(DivergenceKind::kCrash, action_of(entry))).divergence.leader =
        entry;
  }
  return findings;
}

}  // namespace

std::optional<Suspect> worst_suspect(const Observation& observation) {
  std::optional<Suspect> worst;
  for (Finding& finding : findings_in(observation)) {
    Analysis analysis = analyse(finding);
    // A sanitizer in the leader writes to stderr.
    if (analysis.sanitizer_text.empty() && crash_signal(finding.divergence.leader) != 0)
      analysis.sanitizer_text = sanitizer_report_in(observation.output[1]);
    const auto [bug, is_leaders] = assess(finding, analysis);
    if (!worst || bug < worst->bug)
      worst = {std::move(finding), std::move(analysis), bug, is_leaders};
  }
  return worst;
}

}  // namespace mvx::triage
