#include "variants/failover/hooks.h"

#include <sched.h>
#include <sys/wait.h>

#include <csignal>

#include "variants/descriptors/kinds.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/pids.h"
#include "variants/failover/pids_in_proc.h"
#include "variants/failover/tracking.h"
#include "variants/proc/proc_files.h"
#include "variants/state/virtual_pids.h"

namespace variants {

namespace {

using syscalls::Meaning;

constexpr std::uint64_t kNewNamespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWNET;

bool is_promoted_leader() { return unlikely(pids_are_aliased()) && the_variant.leads(); }

// A keeper that was made before such a call would be out of date after it.
bool renews_keeper(const Call& call) {
  return unlikely(changes_context(call.description, call.arguments)) && settings().failover &&
         call.records();
}

// Nobody is to take over from a process that the program itself kills.
[[gnu::noinline]] void accept_deaths_by(const Call& call) {
  if (!settings().failover || !call.records() || call.value_of(Meaning::kSignalNumber) != SIGKILL)
    return;
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).tid == call.integer(0)) arena.ring(slot).is_meant_to_die = true;
  }
}

}  // namespace

void FailoverHooks::on(stage::Event&, Replica& replica) {
  if (!settings().failover || !replica.records()) return;
  regain_keeper_if_needed(replica);
  if (unlikely(replica.thread.event == interpose::Event::kTick))
    out_of_line<shed_keeper_if_spare>(replica);
  if (must_park(replica) && replica.thread.event == interpose::Event::kCall)
    out_of_line<park_before_call>(replica);
}

void FailoverHooks::on(stage::Translating&, Call& call) {
  if (is_promoted_leader()) out_of_line<translate_arguments>(call);
  if (unlikely(call.description.does(Action::kWaitForChild)) && settings().failover &&
      !has_silent_children(call.replica))
    call.real[*call.description.index_of(Meaning::kWaitFlags)] &= ~std::uint64_t{__WALL};
}

void FailoverHooks::on(stage::Handling&, Call& call) {
  if (unlikely(call.description.does(Action::kKill))) accept_deaths_by(call);
  if (renews_keeper(call)) out_of_line<end_keeper>(call.replica);
}

void FailoverHooks::on(stage::Performing& at, Call& call) {
  if (is_promoted_leader() && call.description.does(Action::kRead, Action::kReadAt) &&
      kind_of(call.replica, call.integer(0)) == DescriptorInfo::Kind::kWithPids)
    at.result = out_of_line<read_with_known_pids>(call);
}

void FailoverHooks::on(stage::Calling& at, Call& call) {
  if (settings().failover && call.records() && !call.description.has(syscalls::kQuick))
    at.result = make_resumable_call(call, at.is_nudged);
}

void FailoverHooks::on(stage::Performed& at, Call& call) {
  if (!is_promoted_leader() || call.was_answered || failed(at.returned)) return;
  if (call.description.leaves == syscalls::Leaves::kCpuTime) out_of_line<continue_cpu_times>(call);
  at.returned = out_of_line<translate_result>(call, at.returned);
}

void FailoverHooks::on(stage::Handled&, Call& call) {
  if (!renews_keeper(call)) return;
  out_of_line<start_keeper>(call.replica);
  out_of_line<save_thread_settings>(
      call.replica);  // New credentials clear the parent-death signal.
}

void FailoverHooks::on(stage::Completed& at, Call& call) {
  if (!settings().failover || failed(at.returned)) return;
  if (call.description.opens_path() && may_be_in_proc(call.path()) &&
      out_of_line<has_pids_inside>(call.path()))
    set_kind(call.replica, at.returned, {DescriptorInfo::Kind::kWithPids});
  if (unlikely(call.description.leaves >= syscalls::Leaves::kRepeated)) note_state(call);
}

void FailoverHooks::on(stage::Inheriting& at, Replica& parent) {
  if ((at.request.flags & CLONE_THREAD) != 0) return;
  if ((at.request.flags & CSIGNAL) != SIGCHLD) note_silent_child(parent);
  note_earlier_handovers(at.child);
  tracked_state(at.child).blocker = (at.request.flags & kNewNamespaces) != 0
                                        ? Blocker{protocol::RefusalReason::kNamespaces, SYS_clone}
                                        : tracked_state(parent).blocker;
}

}  // namespace variants
