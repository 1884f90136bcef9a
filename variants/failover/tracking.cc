#include "variants/failover/tracking.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <csignal>

#include "interpose/memory_locks.h"
#include "variants/failover/context.h"
#include "variants/failover/cpu_times.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/pids.h"
#include "variants/failover/semaphores.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/sandbox/filters.h"
#include "variants/sandbox/own_calls.h"

namespace variants {
namespace {

using protocol::RefusalReason;
using syscalls::Leaves;

void block_promotion(const Call& call, RefusalReason refusal_reason) {
  Blocker& blocker = tracked_state(call.replica).blocker;
  if (blocker.refusal_reason == RefusalReason::kNone)
    blocker = {refusal_reason, static_cast<std::uint32_t>(call.number)};
  publish_blocker(call.replica);
}

// Whether a pid argument names a process or a thread, and not a group or a user.
bool names_task(const Call& call) {
  constexpr int kIoPriorityOfProcess = 1;
  const Argument first = call.description.arguments[0];
  if (first.is(syscalls::Purpose::kPriorityTarget)) return call.integer(0) == PRIO_PROCESS;
  return !first.is(syscalls::Purpose::kIoPriorityTarget) || call.integer(0) == kIoPriorityOfProcess;
}

// The follower makes the call now, since by the time that it is promoted the program may have given
// up the privilege. If it is about a task outside the run, the leader's call was all that is
// needed.
long repeat(const Call& call) {
  Arguments own = call.arguments;
  if (!names_task(call)) return 0;
  for (const int i : call.description.pids) {
    if (call.integer(i) == 0) continue;
    own[i] = own_tid_of(call.integer(i));
    if (own[i] == 0) return 0;
  }
  if (call.description.does(Action::kLockMemory) &&
      !call.description.has(syscalls::kChangesMappings)) {
    const Locked locked(call.replica);
    return interpose::lock_all_memory(call.integer(0));
  }
  return interpose::checked_call(call.number, own);
}

// A follower's first process leads a group of its own, so it has to leave that before setsid.
void repeat_change_of_group(const Call& call) {
  if (call.description.pids.bits == 0 && sys(SYS_getpgid, 0) == call.thread().process->real_pid)
    sys(SYS_setpgid, 0, settings().group);
  repeat(call);
}

void follow_into_context(const Replica& replica) {
  if (!replica.follows() || !the_variant.may_hand_over()) return;
  tracked_state(replica).lacks_context = !enter_leaders_context(replica);
  publish_blocker(replica);
}

void note_namespaces(const Call& call) {
  constexpr int kNewTime = 0x80;  // CLONE_NEWTIME
  const bool unshares = !call.description.descriptors.contains(0);
  const int flags = call.integer(unshares ? 0 : 1);
  // A handover carries one table of descriptors and one working directory for each process.
  if (unshares && (flags & (CLONE_FILES | CLONE_FS | CLONE_NEWNS)) != 0 &&
      call.replica.process->thread_count > 1)
    block_promotion(call, RefusalReason::kUnshared);
  if (unshares && (flags & (CLONE_SYSVSEM | CLONE_NEWIPC)) != 0 &&
      has_anything_to_undo(call.replica))
    block_promotion(call, RefusalReason::kUndoneSemaphores);
  if ((flags & CLONE_NEWPID) != 0) block_promotion(call, RefusalReason::kPidNamespace);
  if ((flags & kNewTime) != 0) block_promotion(call, RefusalReason::kUnshared);
  if (!unshares || (flags & syscalls::kNamespaceFlags) != 0) follow_into_context(call.replica);
}

}  // namespace

void note_state(Call& call) {
  const bool repeats = call.follows() && the_variant.may_hand_over();
  switch (call.description.leaves) {
    case Leaves::kRepeated:
      note_memory_lock(call);
      // What is set for a task is compared again in a handover, and the task may be gone by now.
      if (repeats && failed(repeat(call)) && call.description.pids.bits == 0)
        block_promotion(call, RefusalReason::kNotRepeated);
      return;
    case Leaves::kTimers:
      return note_timers(call);
    case Leaves::kCpuTime:
      return note_cpu_times(call);
    case Leaves::kGroups:
      if (repeats) repeat_change_of_group(call);
      return;
    case Leaves::kAffinity:
      return save_affinity(call);
    case Leaves::kDeathSignal:
      return save_thread_settings(call.replica);
    case Leaves::kSemaphoreUndo:
      if (!note_semaphore_use(call)) block_promotion(call, RefusalReason::kManySemaphores);
      return;
    case Leaves::kNotifications:
      return note_notification(call);
    case Leaves::kRoot:
      return follow_into_context(call.replica);
    case Leaves::kNamespaces:
      return note_namespaces(call);
    case Leaves::kLandlockDomain:
      return block_promotion(call, RefusalReason::kLandlockDomain);
    case Leaves::kTerminal:
      return block_promotion(call, RefusalReason::kTerminal);
    default:
      return;
  }
}

void accept_deaths_by(const Call& call) {
  if (call.value_of(Meaning::kSignalNumber) != SIGKILL) return;
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).tid == call.integer(0)) arena.ring(slot).is_meant_to_die = true;
  }
}

void inherit_blocker(const Replica& parent, const stage::Inheriting& birth) {
  TrackedState& child = tracked_state(birth.child);
  child.blocker = tracked_state(parent).blocker;
  child.lacks_context =
      tracked_state(parent).lacks_context ||
      (parent.follows() && (birth.request.flags & syscalls::kNamespaceFlags) != 0);
}

void start_tracking(const Replica& child) {
  if (tracked_state(child).lacks_context) follow_into_context(child);
  publish_blocker(child);
}

Blocker find_lasting_blocker(const Replica& replica) {
  using enum RefusalReason;
  const TrackedState& state = tracked_state(replica);
  if (replica.process_slot().has_pid_namespace) return {kPidNamespace};
  if (state.blocker.refusal_reason != kNone) return state.blocker;
  if (state.lacks_context) return {kNamespaces};
  std::optional<std::uint32_t> forbidden;
  for_each_sibling(replica, [&](const Replica& sibling) {
    if (!forbidden) forbidden = forbidden_by(sandbox_of(sibling).filters, forbidden_for_handover);
  });
  return forbidden ? Blocker{kFilterForbids, *forbidden} : Blocker{};
}

void publish_blocker(const Replica& replica) {
  if (settings().failover)
    the_variant.arena().slot(the_variant.id(), replica.process->slot).known_blocker =
        find_lasting_blocker(replica);
}

}  // namespace variants
