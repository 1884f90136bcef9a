// What becomes of a follower that differs or stalls.
#include <fmt/format.h>

#include <csignal>

#include "mvx/resources.h"
#include "mvx/run/coordinator.h"

namespace mvx {

using protocol::DivergenceKind;

void Coordinator::look_for_stalls() {
  const auto now = std::chrono::steady_clock::now();
  // After a long gap, mvx has been stopped itself and knows nothing about that time.
  const Duration elapsed =
      std::min<Duration>(now - std::exchange(stalls_checked_at_, now), 2 * kStallCheckPeriod);
  const std::uint32_t evicted = arena_.run().followers.evicted.exchange(0);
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
    const bool is_evicted = (evicted >> id & 1) != 0;
    // The leader does not wait for the charges to add up, so a good part of them has to do.
    constexpr int kDivisorForEvicted = 4;
    if (debt.count() >= options_.stall_timeout / (is_evicted ? kDivisorForEvicted : 1)) {
      diverge(id, VariantState::kDropped, DivergenceKind::kStall,
              fmt::format("it has held up the leader for {} s", options_.stall_timeout));
    } else if (is_evicted) {
      say(fmt::format(
          "variant {} is dropped: it has held up the leader for {} s, since it does not "
          "get enough processor time to keep up",
          id, options_.stall_timeout));
      end_variant(id, VariantState::kDropped);
    }
  }
  if (join_ && (evicted >> join_->variant & 1) != 0)
    give_up_join("it cannot keep up with the leader");
}

// The leader has stopped waiting for them, so nothing that they say or do from now on counts.
void Coordinator::drop_evicted_followers() {
  if (arena_.run().followers.evicted != 0) look_for_stalls();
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

}  // namespace mvx
