// What each call and each thread has to do so that a follower could take over at any time.
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "variants/descriptors/kinds.h"
#include "variants/engine/exec_state.h"
#include "variants/engine/pipeline.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/context.h"
#include "variants/failover/cpu_times.h"
#include "variants/failover/keeper.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/parking.h"
#include "variants/failover/pids.h"
#include "variants/failover/pids_in_proc.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/failover/tracked_state.h"
#include "variants/failover/tracking.h"
#include "variants/memory/stages.h"
#include "variants/proc/proc_files.h"
#include "variants/state/virtual_pids.h"

namespace variants {

struct FailoverHooks {
  static bool sees_every_call(const Replica&) { return settings().failover; }

  static void on(stage::Event&, auto& replica) {
    if (!replica.records()) return;
    regain_keeper_if_needed(replica);
    if (unlikely(replica.thread.event == interpose::Event::kTick))
      out_of_line<shed_keeper_if_spare>(replica);
    if (must_park(replica) && replica.thread.event == interpose::Event::kCall)
      out_of_line<park_before_call>(replica);
  }

  static void on(stage::Translating&, AnyCall auto& call) {
    if (is_promoted_leader()) out_of_line<translate_arguments>(call);
    if (unlikely(call.description.does(Action::kWaitForChild)) &&
        !has_silent_children(call.replica))
      call.real[*call.description.index_of(Meaning::kWaitFlags)] &= ~std::uint64_t{__WALL};
  }

  static void on(stage::Handling&, AnyCall auto& call) {
    if (unlikely(call.description.does(Action::kKill)) && call.records()) accept_deaths_by(call);
    if (call.description.does(Action::kClose) && call.follows()) out_of_line<follow_login>(call);
    if (renews_keeper(call)) out_of_line<end_keeper>(call.replica);
  }

  static void on(stage::Performing& at, AnyCall auto& call) {
    if (call.description.does(Action::kRead, Action::kReadAt) && is_promoted_leader() &&
        kind_of(call.replica, call.integer(0)) == DescriptorInfo::Kind::kWithPids) {
      if (const auto result = out_of_line<read_with_known_pids>(call)) at.answer(*result);
    }
  }

  static void on(stage::Performed& at, AnyCall auto& call) {
    if (!is_promoted_leader() || call.was_answered || failed(at.returned)) return;
    if (call.description.leaves == syscalls::Leaves::kCpuTime)
      out_of_line<continue_cpu_times>(call);
    at.returned = out_of_line<translate_result>(call, at.returned);
  }

  static void on(stage::Handled&, AnyCall auto& call) {
    if (call.records() && unlikely(limits_processes(call))) out_of_line<limit_keeper>(call.replica);
    if (!renews_keeper(call)) return;
    out_of_line<publish_blocker>(call.replica);
    out_of_line<start_keeper>(call.replica);
    // New credentials clear the parent-death signal.
    out_of_line<save_thread_settings>(call.replica);
  }

  static void on(stage::Completed& at, AnyCall auto& call) {
    if (failed(at.returned)) return;
    if (call.description.opens_path() && may_be_in_proc(call.path()) &&
        out_of_line<has_pids_inside>(call.path()))
      set_kind(call.replica, at.returned, {DescriptorInfo::Kind::kWithPids});
    if (unlikely(call.description.leaves >= syscalls::Leaves::kRepeated)) note_state(call);
  }

  static void on(stage::Inheriting& at, Replica& parent) {
    if ((at.request.flags & CLONE_THREAD) != 0) return;
    if ((at.request.flags & CSIGNAL) != SIGCHLD) note_silent_child(parent);
    note_earlier_handovers(at.child);
    inherit_blocker(parent, at);
  }

  static void on(stage::MonitorStarted&, Replica& replica) { note_earlier_handovers(replica); }
  static void on(stage::CrossingExec& at, Replica& replica) {
    at.state.carry(tracked_state(replica), cpu_times_of(replica));
  }
  static void on(stage::ProgramStarting&, Call& call) {
    if (settings().failover) note_interval_timers(call);
  }
  static void on(stage::ProgramLoaded&, Call& call) { start_keeper(call.replica); }
  static void on(stage::Forked&, Replica&) { forget_timers(); }
  static void on(stage::ChildStarted&, Replica& child) {
    if (child.process->first == &child) {
      start_tracking(child);
      start_keeper(child);
    }
    save_thread_settings(child);
  }

  static void on(stage::Waiting&, Replica& replica) {
    if (replica.follows() || must_park(replica)) park(replica);
  }
  static void on(stage::Advised& at, Replica&) { note_advice(at.pages, at.advice); }
  static void on(stage::TakingSignal& at, Replica& replica) {
    note_signal_taken(replica, at.info.si_signo);
  }
  static void on(stage::SignalAccepted& at, Replica& replica) {
    note_signal_taken(replica, at.signal);
  }
  static void on(stage::GoingAlone&, Replica& replica) { end_keeper(replica); }
  static void on(stage::Dying&, Replica& replica) { end_keeper(replica); }

 private:
  static bool is_promoted_leader() { return unlikely(pids_are_aliased()) && the_variant.leads(); }

  // A keeper that was made before such a call would be out of date after it.
  static bool renews_keeper(const AnyCall auto& call) {
    return call.records() && unlikely(changes_context(call.description, call.arguments)) &&
           !limits_processes(call);
  }
  // After such a call, there may be no way to make a new one.
  static bool limits_processes(const AnyCall auto& call) {
    return call.description.does(Action::kSetLimit) &&
           call.value_of(Meaning::kResource) == RLIMIT_NPROC;
  }
};

}  // namespace variants
