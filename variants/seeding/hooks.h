// The leader's part in snapshots, and what a seeded follower does when it differs.
#pragma once

#include "variants/failover/blocked_calls.h"
#include "variants/failover/mappings.h"
#include "variants/seeding/gathering.h"
#include "variants/seeding/pointer_guess.h"

namespace variants {

struct SeedingHooks {
  static void on(stage::Event&, auto& replica) {
    const protocol::Run& run = the_variant.run();
    const bool is_asked =
        must_gather(replica) || run.awaited_until.load(std::memory_order_relaxed) != 0;
    if (unlikely(is_asked) && replica.leads() && replica.thread.event == interpose::Event::kCall)
      out_of_line<stop_before_call>(replica);
  }

  static void on(stage::Returning& at, AnyCall auto& call) {
    if (call.records() &&
        unlikely(the_variant.run().awaited_until.load(std::memory_order_relaxed) != 0))
      out_of_line<stop_after_call>(call, at.returned);
  }

  static void on(stage::Preempted&, Replica& replica) {
    if (must_gather(replica)) park_for_snapshot(replica, ParkedThread::Place::kPreempted);
  }

  static void on(stage::Calling& at, AnyCall auto& call) {
    if (call.leads() && !call.row().has(syscalls::kQuick) && likely(the_variant.leads()))
      at.answer(make_resumable_call(call, at.is_nudged));
  }

  // The handler's calls are not the one that has been suspended.
  static void on(stage::TakingSignal&, Replica& replica) {
    if (replica.leads()) replica.ring_slot().progress.is_suspended = false;
  }

  static void on(stage::Forked&, Replica&) { forget_unforked_mappings(); }

  static void on(stage::GoingAlone&, Replica&) { note_going_alone(); }

  static void on(stage::Diverged&, const Call& call) { own_up_to_missed_pointer(call); }
};

}  // namespace variants
