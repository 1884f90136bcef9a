#include "variants/failover/hooks.h"

#include <sched.h>
#include <sys/wait.h>

#include <csignal>

#include "variants/descriptors/kinds.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/pids.h"
#include "variants/failover/pids_in_proc.h"
#include "variants/failover/process_state.h"
#include "variants/proc/proc_files.h"
#include "variants/state/virtual_pids.h"

namespace variants {

namespace {

using syscalls::Meaning;

constexpr std::uint64_t kNewNamespaces =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWNET;

bool is_promoted_leader() { return seldom(pids_are_aliased()) && the_variant.leads(); }

// A keeper that was made before such a call would be out of date after it.
bool renews_keeper(const Call& call) {
  return seldom(changes_context(call.description, call.arguments)) && settings().failover &&
         call.records();
}

// Nobody is to take over from a process that the program itself kills.
[[gnu::noinline]] void accept_deaths_by(const Call& call) {
  if (!settings().failover || !call.records() || call.value_of(Meaning::kSignalNumber) != SIGKILL)
    return;
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).tid == call.integer(0)) arena.ring(slot).doomed = true;
  }
}

}  // namespace

void FailoverHooks::on(stage::Event&, Replica& replica) {
  if (!settings().failover || !replica.records()) return;
  regain_keeper_if_needed(replica);
  if (seldom(replica.thread.event == interpose::Event::kTick)) apart<shed_keeper_if_spare>(replica);
  if (must_park(replica) && replica.thread.event == interpose::Event::kCall)
    apart<park_before_call>(replica);
}

void FailoverHooks::on(stage::Translating&, Call& call) {
  if (is_promoted_leader()) apart<translate_arguments>(call);
  if (seldom(call.description.does(Action::kWaitForChild)) && settings().failover &&
      !has_silent_children(call.replica))
    call.real[*call.description.index_of(Meaning::kWaitFlags)] &= ~std::uint64_t{__WALL};
}

void FailoverHooks::on(stage::Handling&, Call& call) {
  if (seldom(call.description.does(Action::kKill))) accept_deaths_by(call);
  if (renews_keeper(call)) apart<end_keeper>(call.replica);
}

void FailoverHooks::on(stage::Performing& at, Call& call) {
  if (is_promoted_leader() && call.description.does(Action::kRead, Action::kReadAt) &&
      kind_of(call.replica, call.integer(0)) == DescriptorInfo::Kind::kWithPids)
    at.result = apart<read_with_known_pids>(call);
}

void FailoverHooks::on(stage::Calling& at, Call& call) {
  if (settings().failover && call.records() && !call.description.has(syscalls::kQuick))
    at.result = make_resumable_call(call, at.is_nudged);
}

void FailoverHooks::on(stage::Performed& at, Call& call) {
  if (!is_promoted_leader() || call.was_answered || failed(at.returned)) return;
  if (call.description.leaves == syscalls::Leaves::kCpuTime) apart<continue_cpu_times>(call);
  at.returned = apart<translate_result>(call, at.returned);
}

void FailoverHooks::on(stage::Handled&, Call& call) {
  if (!renews_keeper(call)) return;
  apart<start_keeper>(call.replica);
  apart<save_thread_settings>(call.replica);  // New credentials clear the parent-death signal.
}

void FailoverHooks::on(stage::Completed& at, Call& call) {
  if (!settings().failover || failed(at.returned)) return;
  if (call.description.opens_path() && may_be_in_proc(call.path()) &&
      apart<has_pids_inside>(call.path()))
    set_kind(call.replica, at.returned, {DescriptorInfo::Kind::kWithPids});
  if (seldom(call.description.leaves >= syscalls::Leaves::kRepeated)) note_state(call);
}

void FailoverHooks::on(stage::Inheriting& at, Replica& parent) {
  if ((at.request.flags & CLONE_THREAD) != 0) return;
  if ((at.request.flags & CSIGNAL) != SIGCHLD) note_silent_child(parent);
  note_earlier_handovers(at.child);
  tracked_state(at.child).bar = (at.request.flags & kNewNamespaces) != 0
                                    ? Bar{protocol::Hindrance::kNamespaces, SYS_clone}
                                    : tracked_state(parent).bar;
}

}  // namespace variants
