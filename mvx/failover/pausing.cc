// Bringing all variants to a halt at the same place, for a handover.
#include <fmt/core.h>
#include <sys/syscall.h>

#include <algorithm>

#include "mvx/failover/refusal.h"
#include "mvx/failover/succession.h"

namespace mvx {
namespace {

using protocol::Hindrance;
using protocol::Phase;
using namespace std::chrono_literals;

constexpr auto kInterruptionPeriod = 1ms;

void interrupt(pid_t pid, pid_t tid) {
  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_QUEUE;
  info.si_int = protocol::kInterruptionCookie;
  syscall(SYS_rt_tgsigqueueinfo, pid, tid, SIGSEGV, &info);
}

Refusal refusal_for(Hindrance hindrance, unsigned variant) {
  const auto passing = [variant](std::string_view what) {
    return Refusal(fmt::format("variant {} {}", variant, what), Refusal::Kind::kPassing);
  };
  switch (hindrance) {
    case Hindrance::kUnmatchedOutput:
      return passing("has written more or less than the leader so far");
    case Hindrance::kUnreadInput:
      return passing("has not read all that the leader has");
    case Hindrance::kUnmatchedCalls:
      return passing("is in a phase, and has yet to make calls that the leader has made");
    case Hindrance::kLoading:
      return passing("is loading a library");
    case Hindrance::kPrivateCopy:
      return passing("has a private copy of a file open, and would go on writing to that");
    default:
      return Refusal("the program has more than 256 POSIX timers");
  }
}

}  // namespace

void Succession::pause_leader(Clock::time_point deadline) {
  const unsigned leader = arena_.run().leader;
  begin(Phase::kPause);
  Clock::time_point interrupted;
  const bool has_parked = await(deadline, [&] {
    if (has_done_phase(leader)) return true;
    if (Clock::now() - interrupted < kInterruptionPeriod) return false;
    for (const std::uint32_t slot : live_slots(leader)) {
      const protocol::VariantSlot& thread = arena_.slot(leader, slot);
      // A leader that has been promoted has its slots where followers can write.
      const std::optional<ProcessId> process = processes_.find(thread.real_pid);
      if (thread.stage != handover().word && thread.real_tid > 0 && process)
        interrupt(process->pid, thread.real_tid);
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

void Succession::await_followers(const Plan& plan, Clock::time_point deadline, Outcome& outcome) {
  const auto has_parked = [&](unsigned variant) { return has_done_phase(variant); };
  const bool has_leader = !plan.crashed_slot && killed_.empty();
  await(deadline, [&] { return !follows(plan.heir) || has_parked(plan.heir); });
  if (!follows(plan.heir)) throw Refusal(fmt::format("variant {} has just diverged", plan.heir));
  await(std::min(deadline, Clock::now() + kPatience),
        [&] { return std::ranges::all_of(followers(), has_parked); });
  for (const unsigned variant : followers()) {
    if (!has_parked(variant)) {
      if (has_leader || variant == plan.heir)
        throw Refusal(fmt::format("variant {} has not caught up with the leader", variant));
      outcome.left_behind.push_back(variant);
    } else if (plan.crashed_slot && arena_.slot(variant, *plan.crashed_slot).agreed ==
                                        arena_.ring(*plan.crashed_slot).holds) {
      outcome.crashed_too.push_back(variant);
    }
  }
  handover().after_crash = plan.crashed_slot || !killed_.empty();
}

void Succession::check_hindrances(const Plan& plan) const {
  for (const unsigned variant : followers()) {
    for (const std::uint32_t slot : live_slots(variant)) {
      const Hindrance hindrance = arena_.slot(variant, slot).hindrance;
      const bool only_bars_heir = handover().after_crash || hindrance >= Hindrance::kPrivateCopy;
      if (hindrance == Hindrance::kNone || (variant != plan.heir && only_bars_heir)) continue;
      if (hindrance == Hindrance::kLoading && handover().after_crash) continue;
      // The heir sends what the leader had not got to.
      if (hindrance != Hindrance::kUnmatchedOutput || !handover().after_crash)
        throw refusal_for(hindrance, variant);
    }
  }
}

}  // namespace mvx
