// Keeping the protections that a program has chosen for itself, or that the system gives it.
#pragma once

#include "variants/engine/exec_state.h"
#include "variants/engine/stages.h"
#include "variants/sandbox/exec_rules.h"
#include "variants/sandbox/filters.h"
#include "variants/sandbox/seccomp.h"

namespace variants {

struct SandboxHooks {
  static bool sees_every_call(const Replica& replica) {
    return sandbox_of(replica).filters != nullptr;
  }

  static void on(stage::Admitting&, Call& call) {
    if (call.leads()) apply_filters(call);
  }

  static void on(stage::Intercepting& at, Call& call) {
    if (call.is_marked(protocol::kForbidden)) at.answer(carry_out_verdict(call));
  }

  static void on(stage::EnteringKernel& at, Call& call) {
    if (sandbox_of(call.replica).installed != nullptr)
      at.answer(make_filtered_call(call, at.number, at.arguments));
  }

  static void on(stage::Inheriting& at, Replica& parent) {
    sandbox_of(at.child) = sandbox_of(parent);
  }
  static void on(stage::ChildStarted&, Replica& child) { apply_sandbox(child, sandbox_of(child)); }

  static void on(stage::OpeningProgram&, Replica& replica) {
    if (replica.leads()) check_filters_allow_loading(replica);
  }

  static void on(stage::ProgramOpened& at, Replica& replica) {
    if (replica.leads() && !failed(at.error))
      at.error = try_exec(replica, at.asked.directory, at.asked.path, at.asked.flags);
  }

  static void on(stage::CrossingExec& at, Replica& replica) {
    at.state.carry(next_label(replica));
    carry_sandbox(replica, at.state);
  }

  static void on(stage::ExecFailed& at, Replica&) {
    if (at.error == -EACCES) refuse_if_label_forbids_monitor();
  }

  static void on(stage::ProgramLoaded& at, Call& call) {
    if (!call.leads()) return;
    mention_file_capabilities(call.replica, at.target);
    take_label(call.replica);
  }
};

}  // namespace variants
