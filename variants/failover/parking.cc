#include "variants/failover/parking.h"

#include <linux/futex.h>

#include <utility>

#include "interpose/handler.h"
#include "interpose/signals.h"
#include "interpose/traps.h"
#include "variants/builds/following.h"
#include "variants/builds/own_files.h"
#include "variants/calls/proc_files.h"
#include "variants/descriptor_table.h"
#include "variants/domain.h"
#include "variants/failover/blocked_calls.h"
#include "variants/failover/estate.h"
#include "variants/failover/keeper.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/remnants.h"
#include "variants/failover/semaphores.h"
#include "variants/failover/thread_settings.h"
#include "variants/failover/timers.h"
#include "variants/holdings.h"
#include "variants/mapped_stores.h"
#include "variants/sandbox/own_calls.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using protocol::Handover;
using protocol::Phase;

static_assert(protocol::kInterruptionCookie == interpose::kInterruptionCookie);

const Handover& handover() { return the_variant.run().handover; }

bool is_executor(const Replica& replica) {
  return the_variant.arena().ring(replica.process->slot).executor == replica.slot();
}

void take_stock(Replica& replica) {
  replica.counters().in_doubt = replica.unfinished;
  protocol::Hindrance hindrance =
      replica.loose() ? find_hindrance(replica) : protocol::Hindrance::kNone;
  // It is about to load for itself, and does not have the file that the leader has opened.
  const protocol::Run& run = the_variant.run();
  if (!replica.loose() && (run.loose & run.followers.members) != 0 &&
      is_in_dynamic_linker(replica.thread))
    hindrance = protocol::Hindrance::kLoading;
  // Another build's buffer need not be the one of which the leader has sent or filled a part.
  if (hindrance == protocol::Hindrance::kNone && replica.loose() && is_in_half_made_call(replica))
    hindrance = protocol::Hindrance::kHalfMadeCall;
  replica.counters().hindrance = hindrance;
}

// What would keep the heir's process from being the old leader's in every way that it can notice.
Bar appraise(Replica& replica) {
  using enum protocol::Hindrance;
  if (const Bar bar = replica.process->state.bar; bar.hindrance != kNone) return bar;
  std::optional<std::uint32_t> forbidden;
  for_each_sibling(replica, [&](const Replica& sibling) {
    if (!forbidden) forbidden = forbidden_by(sibling.sandbox.filters, forbidden_for_handover);
  });
  if (forbidden) return {kFilterForbids, *forbidden};
  if (!may_install_filters(replica)) return {kFilterNeedsPrivilege};
  if (!are_all_timers_known()) return {kManyTimers};
  if (!are_notifications_known(replica)) return {kSpentNotification};
  if (the_variant.arena().ring(replica.process->slot).was_killed && has_anything_to_undo(replica))
    return {kUndoneSemaphores};
  if (has_own_copies()) return {kOwnCopy};
  return {appraise_mappings(replica)};
}

void do_part(Replica& replica, Phase phase) {
  const bool is_heir = handover().heir == the_variant.id();
  if (phase == Phase::kAbdicate && replica.leads()) {
    leave_remnants(replica);
    give_up_thread_settings(replica);
  }
  if (phase == Phase::kSettle && is_heir) take_thread_settings(replica);
  if (!is_executor(replica)) return;
  if (phase == Phase::kAppraise && is_heir) {
    const Bar bar = appraise(replica);
    replica.counters().hindrance = bar.hindrance;
    replica.counters().hindering_call = bar.call;
  }
  if (phase == Phase::kInherit && is_heir) inherit(replica);
  if (phase == Phase::kAbdicate && replica.leads()) {
    leave_adjustments(replica);
    abdicate(replica);
  }
  if (phase == Phase::kSettle && is_heir) {
    start_hearing(replica.thread);
    take_remnants(replica);
    settle(replica);
  }
}

// The executor changes what the threads share, before any other goes on.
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
  if (the_variant.run().rules.have_changed) look_up_rules_anew(replica);
  forget_streams();
  restart_domain();
  Call call = make_pseudo_call(replica, protocol::Pseudo::kNothing);
  exchange_cookies(call);
  restart_store_watch(replica);
  // All of a follower's threads wait for these, and another thread may be held for them at a fault
  // before this one has had its turn.
  if (replica.records()) replica.producer().publish();
  replica.process->handovers_seen.store(handover().completed, std::memory_order_release);
  ringbuf::futex_wake(&replica.process->handovers_seen);
}

[[noreturn]] void change_role(Replica& replica, std::uint32_t seen) {
  Thread& thread = replica.thread;
  const bool has_led = replica.leads();
  if (is_executor(replica)) {
    // The heir has had the leader's rights since kInherit.
    if (has_led) the_variant.map_arena_anew();
  } else {
    while (replica.process->handovers_seen.load(std::memory_order_acquire) == seen)
      ringbuf::futex_wait(&replica.process->handovers_seen, seen);
  }
  replica.take_role();
  if (is_executor(replica)) change_process(replica, has_led);
  if (replica.leads()) install_own_filters(replica);
  if (replica.leads() && thread.robust_list != 0)
    sys(SYS_set_robust_list, thread.robust_list, sizeof(robust_list_head));
  interpose::apply_real_mask(real_mask(thread, thread.signals.blocked));

  replica.flow.undo_step();
  // A signal has to wait, since the registers are still those of the event.
  take_turn(replica);
  Call call = make_pseudo_call(replica, protocol::Pseudo::kNothing);
  close_record(call);
  interpose::restart_event();
}

}  // namespace

void park_before_call(Replica& replica) {
  const std::uint32_t word = handover().word;
  if (std::exchange(replica.last_pause, word) != word) replica.calls_passed = 0;
  if (replica.calls_passed++ >= handover().calls_to_pass) park(replica);
}

void park(Replica& replica) {
  regain_keeper_if_needed(replica);
  const std::uint32_t seen = replica.process->handovers_seen;
  const interpose::SignalSet mask = interpose::block_all_signals();
  // An heir reads mappings that may reach past the end of their files.
  interpose::apply_real_mask(~interpose::kTrapSignals);
  const bool had_turn = replica.turn_held != protocol::Domain::kNone;
  if (replica.records() && had_turn) record_stores(replica);
  replica.follows() ? finish_ticket(replica) : yield_turn(replica);
  for (;;) {
    const std::uint32_t word = handover().word.load(std::memory_order_acquire);
    const Phase phase = Handover::phase_of(word);
    // The next attempt may have begun before this thread has woken from the last.
    if (phase <= Phase::kPause && handover().completed != seen) change_role(replica, seen);
    if (phase == Phase::kRunning) break;
    if (phase == Phase::kPause && replica.follows()) {
      if (!replica.ring_slot().head.paused() || replica.consumer().peek() != nullptr) break;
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

// The program may have published this process's pid.
void interpose::relay_signal(Thread& thread, const siginfo_t& info) {
  using variants::the_variant;
  const int signal = info.si_signo;
  const SignalSet from_terminal = set_of(SIGINT) | set_of(SIGQUIT) | set_of(SIGHUP) |
                                  set_of(SIGWINCH) | set_of(SIGTSTP) | set_of(SIGTTIN) |
                                  set_of(SIGTTOU) | set_of(SIGCONT);
  // mvx gets those too, and forwards them. The leader has timers and children of its own.
  if (signal == SIGCHLD || info.si_code == SI_TIMER ||
      (info.si_code == SI_KERNEL && (from_terminal & set_of(signal)) != 0))
    return;
  const protocol::VariantSlot& leaders =
      the_variant.arena().slot(the_variant.run().leader, variants::Replica::of(thread).slot());
  const pid_t pid = leaders.real_pid;
  if (pid <= 0 || pid == thread.process->real_pid) return;
  if (info.si_code == SI_TKILL) {
    sys(SYS_tgkill, pid, leaders.real_tid.load(), signal);
  } else if (failed(sys(SYS_rt_sigqueueinfo, pid, signal, &info))) {
    sys(SYS_kill, pid, signal);
  }
}
