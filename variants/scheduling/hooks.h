// A follower looks for the point of a pre-emption. It has to see each event before any other
// feature.
#pragma once

#include "interpose/jumps.h"
#include "variants/engine/reading.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"
#include "variants/quirks/detours.h"
#include "variants/scheduling/point_search.h"
#include "variants/scheduling/preemption.h"

namespace variants {

struct SearchHooks {
  static void on(stage::Event& at, auto& replica) {
    if (unlikely(searching_thread == &replica)) at.is_done = handle_in_search(replica);
  }
  static void on(stage::RecordEnded&, AnyCall auto& call) {
    if (call.follows() && unlikely(!call.replica.reader.upcoming().template is<frames::Entry>()) &&
        !call.ends_thread)
      await_end_of_computation(call.replica);
  }
  static void on(stage::Passing& at, Replica& replica) {
    if (!replica.is_crossbuild()) note_point_frame(at.frame);
  }
};

// One that has missed the point is pre-empted at its next event.
struct PreemptionHooks {
  static void on(stage::Event&, auto& replica) {
    Thread& thread = replica.thread;
    if (unlikely(thread.glance_timer >= 0) && !is_from_timer(thread) &&
        thread.event != interpose::Event::kLockEntry)
      out_of_line<interpose::stop_glances>(thread);
  }
  static void on(stage::Entered& at, AnyCall auto& call) {
    if (call.follows()) at.is_done = preempted_first(call.replica, interpose::kSiteSize);
  }

  static void on(stage::Performed& at, AnyCall auto& call) {
    if (call.records() && call.description.does(Action::kFutex) && at.returned > 0)
      out_of_line<note_wake>(call.replica);
  }

  // A detour cannot step back, so its thread is pre-empted where it is.
  static void on(stage::AnnouncingEvent&, Call& call) {
    while (call.follows() && !call.replica.is_crossbuild() &&
           next_is<frames::Preempted>(call.replica))
      follow_preemption(call.replica, false);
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
    at.ends_turn |= call.records() && !call.skippable && !is_in_detour(call.replica);
  }
};

}  // namespace variants
