// Where a thread may lose or give up the turn, besides the calls that block.
#pragma once

#include "interpose/jumps.h"
#include "variants/engine/reading.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"
#include "variants/quirks/detours.h"
#include "variants/scheduling/preemption.h"

namespace variants {

struct PreemptionHooks {
  static void on(stage::Entered& at, AnyCall auto& call) {
    if (call.follows()) at.is_done = preempted_first(call.replica, interpose::kSiteSize);
  }

  // A detour cannot step back, so its thread is pre-empted where it is.
  static void on(stage::AnnouncingEvent&, Call& call) {
    while (call.follows() && !call.replica.is_crossbuild() &&
           next_is<frames::Preempted>(call.replica))
      follow_preemption(call.replica);
  }
};

// Under --order relaxed, a thread has the turn only in the monitor and in detoured functions.
struct RelaxedOrderHooks {
  static bool sees_every_call(const Replica&) { return settings().relaxed; }

  static void on(stage::Event&, Replica& replica) {
    if (!needs_turn_again(replica) || replica.is_crossbuild()) return;
    // A follower's next frame comes after the ticket.
    replica.leads() ? take_turn(replica) : void(next_frame(replica));
  }

  static void on(stage::RecordEnding& at, Call& call) {
    at.ends_turn = call.records() && !call.skippable && !is_in_detour(call.replica);
  }
};

}  // namespace variants
