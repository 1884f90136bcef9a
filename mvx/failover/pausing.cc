// Bringing all variants to a halt at the same place, for a handover.
#include <fmt/core.h>

#include <algorithm>

#include "mvx/failover/promoter.h"
#include "mvx/failover/refusal.h"
#include "mvx/process/monitor_signal.h"

namespace mvx {
namespace {

using protocol::Phase;
using protocol::RefusalReason;
using namespace std::chrono_literals;

constexpr auto kInterruptionPeriod = 1ms;

}  // namespace

void Promoter::pause_leader(Clock::time_point deadline) {
  const unsigned leader = arena_.run().leader;
  begin(Phase::kPause);
  Clock::time_point interrupted;
  const bool has_parked = await(deadline, [&] {
    if (has_done_phase(leader)) return true;
    if (Clock::now() - interrupted < kInterruptionPeriod) return false;
    for (const std::uint32_t slot : live_slots(leader)) {
      const protocol::VariantSlot& thread = arena_.slot(leader, slot);
      // Followers can write the slots of a leader that has been promoted, so the pid is checked.
      const std::optional<ProcessId> process = processes_.find(thread.real_pid);
      if (thread.stage != handover().word && thread.real_tid > 0 && process)
        signal_monitor(process->pid, thread.real_tid, protocol::kInterruptionCookie);
    }
    interrupted = Clock::now();
    return false;
  });
  if (!has_parked)
    throw Refusal(
        "a thread of the leader's has not come to a call: it computes, is stopped, or is stuck in "
        "the kernel");
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    if (arena_.ring(slot).state == protocol::SlotState::kInUse) arena_.ring(slot).head.pause();
  }
  arena_.run().followers.rouse();
}

void Promoter::await_followers(const Plan& plan, Clock::time_point deadline, Outcome& outcome) {
  const auto has_parked = [&](unsigned variant) { return has_done_phase(variant); };
  const bool has_leader = !plan.crashed_slot && killed_.empty();
  await(deadline, [&] { return !follows(plan.successor) || has_parked(plan.successor); });
  if (!follows(plan.successor))
    throw Refusal(fmt::format("variant {} has just diverged", number_of(plan.successor)));
  await(std::min(deadline, Clock::now() + kPatience),
        [&] { return std::ranges::all_of(followers(), has_parked); });
  for (const unsigned variant : followers()) {
    if (!has_parked(variant)) {
      if (has_leader || variant == plan.successor)
        throw Refusal(
            fmt::format("variant {} has not caught up with the leader", number_of(variant)));
      outcome.left_behind.push_back(variant);
    } else if (plan.crashed_slot && arena_.slot(variant, *plan.crashed_slot).agreed ==
                                        arena_.ring(*plan.crashed_slot).holds) {
      outcome.crashed_too.push_back(variant);
    }
  }
  handover().after_crash = plan.crashed_slot || !killed_.empty();
  handover().crashed_slot = plan.crashed_slot.value_or(UINT32_MAX);
}

void Promoter::check_refusal_reasons(const Plan& plan) const {
  for (const unsigned variant : followers()) {
    for (const std::uint32_t slot : live_slots(variant)) {
      const RefusalReason refusal_reason = arena_.slot(variant, slot).refusal_reason;
      const bool matters_only_in_successor =
          handover().after_crash || refusal_reason >= RefusalReason::kPrivateCopy;
      if (refusal_reason == RefusalReason::kNone ||
          (variant != plan.successor && matters_only_in_successor))
        continue;
      if (refusal_reason == RefusalReason::kLoading && handover().after_crash) continue;
      // After a crash, the successor sends the output that the leader had not got to.
      if (refusal_reason != RefusalReason::kUnmatchedOutput || !handover().after_crash)
        throw refusal_for(refusal_reason, number_of(variant), 0);
    }
  }
}

// Picks one thread to act for each of the successor's processes, and has those check that they
// could lead.
void Promoter::check_successor(Clock::time_point deadline) {
  const unsigned successor = handover().successor;
  const std::vector<std::uint32_t> threads = live_slots(successor);
  for (const pid_t pid : processes_.pids(successor)) {
    const std::uint32_t slot = processes_.find(pid)->slot;
    const auto first = std::ranges::find(threads, pid, [&](std::uint32_t thread) {
      return arena_.slot(successor, thread).real_pid.load();
    });
    arena_.ring(slot).representative = first != threads.end() ? *first : slot;
  }
  for (const std::uint32_t slot : threads)
    arena_.slot(successor, slot).refusal_reason = RefusalReason::kNone;
  begin(Phase::kCheck);
  if (!await(deadline, [&] { return !follows(successor) || has_done_phase(successor); }) ||
      !follows(successor))
    throw Refusal(
        fmt::format("variant {} has not compared its mapped files in time", number_of(successor)));
  for (const std::uint32_t slot : threads) {
    const protocol::VariantSlot& thread = arena_.slot(successor, slot);
    if (thread.refusal_reason == RefusalReason::kNone) continue;
    const Refusal refusal =
        refusal_for(thread.refusal_reason, number_of(successor), thread.refused_for_call);
    // A child in a tight sandbox mostly has a short job, such as a login's first steps.
    const bool may_end = thread.real_pid != processes_.pids(successor).front();
    throw may_end ? Refusal(refusal.what(), Refusal::Kind::kPassing) : refusal;
  }
}

}  // namespace mvx
