// What each call and each thread has to do so that a follower could take over at any time.
#pragma once

#include "variants/engine/exec_state.h"
#include "variants/engine/stages.h"
#include "variants/failover/cpu_times.h"
#include "variants/failover/keeper.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/parking.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/failover/tracked_state.h"
#include "variants/memory/stages.h"

namespace variants {

struct FailoverHooks {
  static bool sees_every_call() { return settings().failover; }

  static void on(stage::Event&, Replica& replica);
  static void on(stage::Translating&, Call& call);
  static void on(stage::Handling&, Call& call);
  static void on(stage::Performing& at, Call& call);
  static void on(stage::Calling& at, Call& call);
  static void on(stage::Performed& at, Call& call);
  static void on(stage::Handled&, Call& call);
  static void on(stage::Completed& at, Call& call);
  static void on(stage::Inheriting& at, Replica& parent);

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
    if (child.process->first == &child) start_keeper(child);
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
};

}  // namespace variants
