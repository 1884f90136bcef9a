// Holding the leader back until its followers have asked for the same as it has.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/divergence.h"

namespace variants {

bool is_under_lockstep(const Description& row, const Arguments& arguments);

// For a leader that is about to record a call. The record gets kHeld if the call is under lockstep.
// It also gets kCrash if it raises a signal that is meant to end the process.
[[gnu::noinline]] void mark_held(Call& call);

// For the leader, once it has written a record with kHeld. The wait counts as a stall does.
[[gnu::noinline]] void await_agreement(Call& call);

// For a follower that has found such a record to be what it would have written.
void agree(const Replica& replica);
// For a follower that has diverged at such a record. It gives the leader a moment to send its
// Evidence.
void disagree(const Replica& replica);

// Fatal faults are held in any run, so these hooks are not optional.
struct LockstepHooks {
  static void on(stage::Announcing&, AnyCall auto& call) {
    if (unlikely(call.entry().is_pseudo() || call.description.does(Action::kKill)) ||
        unlikely(settings().lockstep != protocol::Lockstep::kOff))
      mark_held(call);
  }

  static void on(stage::Announced&, AnyCall auto& call) {
    if (likely(!call.is_marked(protocol::kHeld))) return;
    if (call.records()) return await_agreement(call);
    if (!call.replica.is_crossbuild()) out_of_line<agree>(call.replica);
  }

  static void on(stage::Reporting& at, const Call& call) {
    if (at.message.divergence.leader_was_held) disagree(call.replica);
  }
};

}  // namespace variants
