#include "variants/failover/parking.h"

#include <linux/futex.h>

#include <atomic>
#include <csignal>
#include <utility>

#include "interpose/signals.h"
#include "interpose/traps.h"
#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/following.h"
#include "variants/crossbuild/own_files.h"
#include "variants/descriptors/kinds.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/descriptors/table.h"
#include "variants/engine/hidden_descriptors.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/stages.h"
#include "variants/failover/keeper.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/pending_items.h"
#include "variants/failover/semaphores.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/failover/tracked_state.h"
#include "variants/failover/tracking.h"
#include "variants/failover/transfer.h"
#include "variants/memory/mapped_stores.h"
#include "variants/order/turn.h"
#include "variants/sandbox/filters.h"
#include "variants/sharing/detaching.h"
#include "variants/state/shared_memory.h"

namespace variants {
namespace {

using protocol::Handover;
using protocol::Phase;

static_assert(protocol::kInterruptionCookie == interpose::kInterruptionCookie);

struct Parking {
  std::atomic<std::uint32_t> handovers_seen = 0;  // By the whole process, in its first thread.
  std::atomic<std::uint32_t> recorded_handovers_seen = 0;  // Likewise, of those in a recording.
  // See Handover::calls_to_pass.
  std::uint32_t last_pause = 0;
  std::uint32_t calls_passed = 0;
};
MVX_PER_THREAD PerThread<Parking> parkings;

std::atomic<std::uint32_t>& handovers_seen(const Replica& replica) {
  return parkings.of(*replica.process->first).handovers_seen;
}

const Handover& handover() { return the_variant.run().handover; }

bool is_representative(const Replica& replica) {
  return replica.process_slot().representative == replica.slot();
}

void take_stock(Replica& replica) {
  replica.counters().in_doubt = replica.reader.unfinished();
  protocol::RefusalReason refusal_reason =
      replica.is_crossbuild() ? find_refusal_reason(replica) : protocol::RefusalReason::kNone;
  // After a handover this copy would load libraries for itself, but it does not have the file that
  // the leader's dynamic linker has open.
  const protocol::Run& run = the_variant.run();
  if (!replica.is_crossbuild() && (run.crossbuild_variants & run.followers.members) != 0 &&
      is_in_dynamic_linker(replica.thread))
    refusal_reason = protocol::RefusalReason::kLoading;
  // Another build's buffer need not be the one of which the leader has sent or filled a part.
  if (refusal_reason == protocol::RefusalReason::kNone && replica.is_crossbuild() &&
      replica.ring_slot().progress.is_half_made())
    refusal_reason = protocol::RefusalReason::kHalfMadeCall;
  replica.counters().refusal_reason = refusal_reason;
}

// What would keep the successor's process from being the old leader's in every way that it can
// notice.
Blocker check_readiness(Replica& replica) {
  using enum protocol::RefusalReason;
  if (const Blocker blocker = find_lasting_blocker(replica); blocker.refusal_reason != kNone)
    return blocker;
  if (!may_install_filters(replica)) return {kFilterNeedsPrivilege};
  if (!are_all_timers_known()) return {kManyTimers};
  if (!are_notifications_known(replica)) return {kSpentNotification};
  if (replica.process_slot().was_killed && has_anything_to_undo(replica))
    return {kUndoneSemaphores};
  if (has_own_copies()) return {kOwnCopy};
  if (has_pointers_to_read()) return {kPipedPointer};
  return {check_mappings(replica)};
}

void do_part(Replica& replica, Phase phase) {
  const bool is_successor = handover().successor == the_variant.id();
  if (phase == Phase::kStepDown && replica.leads()) {
    leave_pending_items(replica);
    give_up_thread_settings(replica);
  }
  if (phase == Phase::kFinish && is_successor) take_thread_settings(replica);
  if (!is_representative(replica)) return;
  if (phase == Phase::kCheck && is_successor) {
    const Blocker blocker = check_readiness(replica);
    replica.counters().refusal_reason = blocker.refusal_reason;
    replica.counters().refused_for_call = blocker.call;
  }
  if (phase == Phase::kCollect && replica.leads()) hand_over_without_keeper(replica);
  if (phase == Phase::kTransfer && is_successor) take_over_process(replica);
  if (phase == Phase::kStepDown && replica.leads()) {
    leave_adjustments(replica);
    step_down(replica);
  }
  if (phase == Phase::kFinish && is_successor) {
    start_taking_signals(replica.thread);
    take_pending_items(replica);
    finish_takeover(replica);
  }
}

// The representative changes what the threads share, before any other goes on.
void restart_process(Replica& replica, bool has_led) {
  restart_domain();
  Call call = make_pseudo_call(replica);
  exchange_unknown_descriptors(call, has_led);
  exchange_cookies(call, has_led);
  restart_store_watch(replica);
}

void take_up_role(Replica& replica) {
  replica.set_role(the_variant.run().leader == the_variant.id() ? Role::kLeader : Role::kFollower);
  replica.reader.reread({});
  Backlog::of(replica).free();
  Backlog::of(replica).phase = 0;
  Backlog::of(replica).attempt = {};
  owed_interruption(replica) = {};
  map_ring(replica);
}

[[noreturn]] void repeat_event(Replica& replica) {
  interpose::apply_real_mask(real_mask(replica.thread, replica.thread.signals.blocked));
  run_hooks(stage::Repeating{}, replica);
  // A signal has to wait, since the registers are still those of the event.
  take_turn(replica);
  Call call = make_pseudo_call(replica);
  close_record(call);
  interpose::restart_event();
}

void change_process(Replica& replica, bool has_led) {
  Thread& thread = replica.thread;
  if (replica.leads()) {
    publish_executable(replica);
    install_common_filters(replica);
    install_own_filters(replica);
    start_keeper(replica);
    if (handover().after_crash) flush_own_output();
  } else if (has_led) {
    delete_timers();
    start_relaying(thread);
    reap_early_leavers();
  }
  forget_streams();
  restart_process(replica, has_led);
  // All of a follower's threads wait for these, and another thread may be held for them at a fault
  // before this one has had its turn.
  if (replica.records()) replica.writer.publish();
  handovers_seen(replica).store(handover().completed, std::memory_order_release);
  ringbuf::futex_wake(&handovers_seen(replica));
}

[[noreturn]] void change_role(Replica& replica, std::uint32_t seen) {
  Thread& thread = replica.thread;
  const bool has_led = replica.leads();
  // One that has crashed still has the real files mapped, and is about to be ended.
  while (has_led && handover().after_crash) sys(SYS_pause);
  if (is_representative(replica)) {
    // The successor has had the leader's rights since kTransfer.
    if (has_led) map_arena_anew(replica);
  } else {
    while (handovers_seen(replica).load(std::memory_order_acquire) == seen)
      ringbuf::futex_wait(&handovers_seen(replica), seen);
  }
  take_up_role(replica);
  if (is_representative(replica)) change_process(replica, has_led);
  if (replica.leads()) install_own_filters(replica);
  if (replica.leads() && thread.robust_list != 0)
    sys(SYS_set_robust_list, thread.robust_list, sizeof(robust_list_head));
  repeat_event(replica);
}

// Parks at the end of a second ring, and returns the number of the handover once it has been made.
std::uint32_t await_recorded_handover(Replica& replica) {
  const std::atomic<std::uint32_t>& handovers = the_variant.run().recorded_leader.handovers;
  // The feeder counts no handover before this thread has parked for it.
  const std::uint32_t number = handovers + 1;
  replica.counters().stage = protocol::RecordedLeader::stage_of(number);
  while (handovers != number) ringbuf::futex_wait(&handovers, number - 1);
  return number;
}

// A live handover waits for a place at which every follower can go on. A reader of its recording
// has to take the place as it comes, so it keeps the input and the output that it has pending.
[[noreturn]] void follow_recorded_handover(Replica& replica) {
  if (has_unmatched_calls(replica)) {
    cannot_follow(make_pseudo_call(replica),
                  "the recorded leader has changed before the follower has made all its calls");
  }
  interpose::block_all_signals();
  interpose::apply_real_mask(~interpose::kTrapSignals);
  stay_attached(replica);
  finish_ticket(replica);
  const std::uint32_t number = await_recorded_handover(replica);
  std::atomic<std::uint32_t>& seen = parkings.of(*replica.process->first).recorded_handovers_seen;
  const bool represents = replica.ring_slot().representative == replica.slot();
  for (std::uint32_t last = seen; !represents && last != number; last = seen)
    ringbuf::futex_wait(&seen, last);
  take_up_role(replica);
  if (represents) {
    // The successor has sent what it had pending itself, and that is in no record.
    if (the_variant.run().recorded_leader.after_crash) forget_pending_output();
    restart_process(replica, false);
    seen = number;
    ringbuf::futex_wake(&seen);
  }
  repeat_event(replica);
}

bool is_at_recorded_handover(Replica& replica) {
  // In this order, since the feeder clears the variant's bit before it pauses for the last time.
  return replica.ring_slot().head.paused() && the_variant.reads_recording() &&
         replica.reader.peek_ring() == nullptr;
}

}  // namespace

void note_earlier_handovers(const ThreadVariables& first_thread) {
  parkings.of(first_thread).handovers_seen = handover().completed.load();
}

void park_before_call(Replica& replica) {
  const std::uint32_t word = handover().word;
  if (std::exchange(parkings.of(replica).last_pause, word) != word)
    parkings.of(replica).calls_passed = 0;
  if (parkings.of(replica).calls_passed++ >= handover().calls_to_pass) park(replica);
}

void park(Replica& replica) {
  if (replica.ring != replica.slot()) {
    if (is_at_recorded_handover(replica)) follow_recorded_handover(replica);
    return;
  }
  regain_keeper_if_needed(replica);
  const std::uint32_t seen = handovers_seen(replica);
  const interpose::SignalSet mask = interpose::block_all_signals();
  // A successor reads mappings that may reach past the end of their files.
  interpose::apply_real_mask(~interpose::kTrapSignals);
  stay_attached(replica);
  const bool had_turn = holds_turn(replica);
  if (replica.records() && had_turn) record_stores(replica);
  replica.follows() ? finish_ticket(replica) : yield_turn(replica);
  for (;;) {
    const std::uint32_t word = handover().word.load(std::memory_order_acquire);
    const Phase phase = Handover::phase_of(word);
    // The next attempt may have begun before this thread has woken from the last.
    if (phase <= Phase::kPause && handover().completed != seen) change_role(replica, seen);
    if (phase == Phase::kRunning) break;
    if (phase == Phase::kPause && replica.follows()) {
      if (!replica.ring_slot().head.paused() || replica.reader.peek_ring() != nullptr) break;
      take_stock(replica);
    }
    do_part(replica, phase);
    replica.counters().stage.store(word, std::memory_order_release);
    while (handover().word.load(std::memory_order_acquire) == word)
      ringbuf::futex_wait(&handover().word, word);
  }
  interpose::apply_real_mask(mask);
  if (had_turn) take_turn(replica);
}

}  // namespace variants
