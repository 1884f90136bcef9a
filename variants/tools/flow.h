// Syscall-flow integrity: which call may follow which, and from where.
//
// Every variant keeps each thread's state, since it may come to lead, but only the leader checks.
// A policy is learned the same way, from a table that starts empty.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/modules.h"

namespace variants {

struct FlowHooks {
  static bool sees_every_call(const Replica&) {
    return settings().tools.flow.mode != protocol::FlowSettings::Mode::kOff;
  }

  static void on(stage::IdentifyingModule& at, Replica& replica);
  static void on(stage::ModuleGone&, Replica&);
  static void on(stage::ProgramLoaded&, Call& call);
  static void on(stage::Inheriting& at, Replica& parent);

  // This does not return if the call is to be stopped.
  static void on(stage::Admitting&, Call& call);
  static void on(stage::Repeating&, Replica& replica);
  static void on(stage::RecordEnding&, Call& call);

  // A handler starts afresh, and afterwards the thread goes on from where it was. Each of these
  // runs while the registers are those of the interrupted code.
  static void on(stage::TakingSignal&, Replica& replica);
  static void on(stage::LeftHandler&, Replica& replica);
};

// For a process that has its program, by execve or from a snapshot.
void load_flow_table(const Replica& replica);
void carry_flow_state(Carrier& carrier, const Replica& replica);

}  // namespace variants
