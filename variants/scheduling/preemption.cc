#include "variants/scheduling/preemption.h"

#include <utility>

#include "interpose/rewriter.h"
#include "interpose/x86/site_chooser.h"
#include "variants/engine/call.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/thread_end.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/write_watch.h"
#include "variants/order/lookahead.h"
#include "variants/order/turn.h"
#include "variants/quirks/detours.h"
#include "variants/report/evidence.h"
#include "variants/scheduling/point_search.h"
#include "variants/scheduling/survey.h"
#include "variants/sharing/detaching.h"

namespace variants {
namespace {

using interpose::SiteChooser;
using protocol::Preemption;
using Place = Preemption::Place;

// A thread gives way at this tick since its last record, and the first may come at once. With
// another build it gets a little longer to come to a call, where that can follow it.
constexpr std::uint32_t kTicksForSignal = 2;
constexpr std::uint32_t kTicksForLock = 2;
constexpr std::uint32_t kTicksForTurn = 3;
constexpr std::uint32_t kTicksWithOtherBuild = 4;
// No reason to put that off holds for longer than this.
constexpr std::uint32_t kTicksAtMost = 6;
// If it finds no site at this many ticks, it gives way wherever it is.
constexpr std::uint32_t kMostFailures = 3;
// Followers wait until they know how a computation ends, so a long one is cut into pieces.
constexpr std::uint32_t kTicksForMilestone = 128;
// As long as a wait for another processor usually takes.
constexpr std::uint32_t kPausesPerLook = 32;
// A thread that has been found polling is looked at sooner, and while it goes on, this often.
constexpr std::uint32_t kLooksAtPoller = 8;
constexpr Nanoseconds kGlancePeriod = 250 * kMicrosecond;

// What the ticks have shown of a thread since its last record.
struct Watch {
  std::uint64_t records_seen = 0;
  std::uint64_t pauses = 0;
  std::uint64_t locks = 0;
  std::uint32_t ticks = 0;
  std::uint32_t failures = 0;
  bool has_copied_pages = false;  // And no other thread has run since.
  // The record that has ended its last pre-emption.
  std::uint64_t preempted_in_record = 0;
  // For how many more looks it is taken for a thread that polls.
  std::uint32_t suspicion = 0;
  std::uint32_t wakes = 0;
};
MVX_PER_THREAD PerThread<Watch> watches;

// Only one thread of an address space runs, and so is stepped.
constinit SiteChooser chooser;

Watch& current_watch(const Replica& replica) {
  Watch& watch = watches.of(replica);
  if (std::exchange(watch.records_seen, replica.record_count) != replica.record_count) {
    watch.pauses = watch.locks = watch.ticks = watch.failures = 0;
    watch.has_copied_pages &= watch.preempted_in_record == replica.record_count;
  }
  return watch;
}

bool has_only_computed_since_preemption(const Replica& replica) {
  return watches.of(replica).preempted_in_record == replica.record_count;
}

bool runs_beside_others() { return settings().relaxed && is_in_domain(); }

// Leader and followers agree on this, since it changes only in calls.
bool may_be_preempted(const Replica& replica) {
  return is_in_domain() || replica.thread.process->signals.handled != 0;
}

void rewrite_pause(const Replica& replica, Address site) {
  constexpr std::array<std::uint8_t, 2> kPause = {0xf3, 0x90};
  const Locked locked(replica);
  if (site != 0) interpose::rewrite_site(site, kPause, interpose::Event::kPause);
}

Address pause_to_rewrite() {
  return settings().rewrite && !settings().relaxed ? chooser.pause() : 0;
}

void preempt(Replica& replica, Place place, std::uint64_t count = 0) {
  Watch& watch = watches.of(replica);
  replica.writer.write<frames::Preempted>(
      {replica.thread.registers.rip, count, watch.ticks, place, {}});
  // Others may store to the same pages from now on.
  if (has_mirrors()) record_stores(replica);
  if (holds_turn(replica) && (!replica.thread.has_held_signal || place == Place::kLock ||
                              turn_state(replica).starved_ticks >= kTicksForTurn)) {
    // One that only waits for others may be needed by them as soon as they have run.
    pass_turn(replica, place != Place::kPause && watch.suspicion != kLooksAtPoller);
    watch.has_copied_pages = false;
  }
  if (place != Place::kLock) run_hooks(stage::Preempted{}, replica);
  // No signal is delivered at a lock, since no unwinder knows the moved instructions there.
  Call nothing = make_pseudo_call(replica);
  place == Place::kLock ? close_record(nothing) : end_event(nothing);
  watch.preempted_in_record = replica.record_count;
}

bool is_awaited(const Replica& replica) {
  return replica.thread.has_held_signal || turn_state(replica).starved_ticks != 0 ||
         is_lease_wanted(replica) ||
         (must_gather(replica) &&
          (may_be_preempted(replica) || the_variant.run().followers.members == 0));
}

// Whether the thread has to give way now, whatever it is doing.
bool is_due(const Replica& replica) {
  const std::uint32_t ticks = watches.of(replica).ticks;
  if (!is_awaited(replica)) {
    return ticks >= kTicksForMilestone && ticks % kTicksForMilestone < kTicksAtMost &&
           may_be_preempted(replica) && !runs_beside_others() &&
           the_variant.arena().has_live_followers();
  }
  if (is_lease_wanted(replica)) return true;
  if (the_variant.has_other_build_following() || runs_beside_others())
    return ticks >= kTicksWithOtherBuild;
  if (!replica.thread.has_held_signal) return ticks >= kTicksForTurn;
  // A profiling timer may fire at every tick.
  return ticks >= kTicksForSignal || has_only_computed_since_preemption(replica);
}

void act_on_step(Replica& replica, SiteChooser::Verdict verdict) {
  Watch& watch = watches.of(replica);
  if (verdict == SiteChooser::Verdict::kUndecided) return;
  const bool is_polling =
      verdict == SiteChooser::Verdict::kFound && chooser.is_polling(replica.thread);
  const bool polls_again = is_polling && watch.suspicion != 0;
  watch.suspicion = is_polling ? kLooksAtPoller : watch.suspicion - (watch.suspicion != 0 ? 1 : 0);
  if (!is_polling && !access_is_limited) interpose::stop_glances(replica.thread);
  if (verdict == SiteChooser::Verdict::kFailed) {
    if (is_due(replica) && ++watch.failures >= kMostFailures && is_awaited(replica) &&
        !interpose::is_at_stub(replica.thread))
      preempt(replica, Place::kAnywhere);
    return;
  }
  // The pages are copied a tick or a glance before the stop, to show which words count.
  if (!is_polling && !(is_due(replica) && watch.has_copied_pages)) {
    watch.has_copied_pages = true;
    return copy_nearest_pages(replica, chooser);
  }
  const Address pause = pause_to_rewrite();
  record_exact_point(replica, chooser, polls_again);
  rewrite_pause(replica, pause);
  preempt(replica, is_awaited(replica) ? Place::kExact : Place::kMilestone, pause);
  // It will probably go on polling, and take the turn whenever another thread is in a call.
  if (is_polling && holds_turn(replica)) interpose::start_glances(replica.thread, kGlancePeriod);
}

void look_for_site(Replica& replica) {
  act_on_step(replica, [&] {
    const Locked locked(replica);
    return chooser.start(replica.thread, watches.of(replica).failures != 0);
  }());
}

void tick_leader(Replica& replica) {
  const Watch& watch = watches.of(replica);
  std::uint32_t& starved_ticks = turn_state(replica).starved_ticks;
  starved_ticks = others_await_turn(replica) ? starved_ticks + 1 : 0;
  consider_detaching(replica);
  if (runs_beside_others()) {
    if (is_due(replica) && !interpose::is_at_stub(replica.thread))
      preempt(replica, Place::kAnywhere);
    return;
  }
  // Followers do not repeat what a detoured function does, and it is soon over.
  if (is_in_detour(replica) && watch.ticks < kTicksAtMost) return;
  // A thread that only polls loses nothing by giving way sooner.
  const bool may_be_polling =
      is_awaited(replica) && watch.ticks == (watch.suspicion != 0 ? 1 : kTicksForSignal);
  if (!is_due(replica) && !may_be_polling) return;
  look_for_site(replica);
}

// A follower that has made no call for long sends its evidence now. It may be hanging, and once
// that counts as a stall it can no longer be asked where.
void leave_evidence(Replica& replica) {
  constexpr std::uint32_t kFirstTick = 32;
  const std::uint32_t ticks = watches.of(replica).ticks;
  if (ticks < kFirstTick || (ticks & (ticks - 1)) != 0) return;
  send_evidence(make_pseudo_call(replica), replica.counters().calls.get());
}

const Preemption* next_preemption(Replica& replica) {
  const Frame* frame = peek_record(replica);
  return frame != nullptr && frame->is<frames::Preempted>() ? &frame->as<frames::Preempted>()
                                                            : nullptr;
}

void follow_if_counted(Replica& replica, Place place, std::uint64_t count) {
  const Preemption* next = next_preemption(replica);
  if (next != nullptr && next->place == place && next->count <= count)
    follow_preemption(replica, next->count == count);
}

// Another build that only waits is as well pre-empted here as anywhere.
void give_way_as_other_build(Replica& replica) {
  make_deferred_turns(replica);
  if (next_preemption(replica) != nullptr) follow_preemption(replica, true);
}

void act_on_step_as_other_build(Replica& replica, SiteChooser::Verdict verdict) {
  if (verdict != SiteChooser::Verdict::kFound || !chooser.is_polling(replica.thread)) return;
  rewrite_pause(replica, pause_to_rewrite());
  give_way_as_other_build(replica);
}

// For a follower that has no breakpoint, and so can only go by the time.
void tick_follower(Replica& replica) {
  constexpr std::uint32_t kSlowdownOfCounting = 16;
  const std::uint32_t ticks = watches.of(replica).ticks;
  leave_evidence(replica);
  // The thread may be spinning until another has run, so it stops deferring changes of turn.
  if (ticks > kTicksAtMost) make_deferred_turns(replica);
  const Preemption* preemption = next_preemption(replica);
  if (replica.reader.ring().finished()) follow_leader_out(replica);
  if (interpose::is_at_stub(replica.thread)) return;

  // A follower of the same build comes to a fault by itself, and any to the end of a count.
  const Place place = preemption != nullptr ? preemption->place : Place::kAnywhere;
  if (!replica.is_crossbuild() && place == Place::kLease) return;
  const bool counts = place == Place::kLock || (!replica.is_crossbuild() && place == Place::kPause);
  if (preemption != nullptr &&
      ticks >= (preemption->ticks + 2UL) * (counts ? kSlowdownOfCounting : 1)) {
    follow_preemption(replica, false);
  } else if (replica.is_crossbuild() && !runs_beside_others() && ticks <= kTicksAtMost &&
             (preemption != nullptr || Lookahead::of(replica).has_deferred_turns())) {
    act_on_step_as_other_build(replica, chooser.start(replica.thread, false));
  }
}

}  // namespace

void handle_tick(Replica& replica) {
  if (replica.alone() || replica.thread.stepping) return;
  ++current_watch(replica).ticks;
  replica.leads() ? tick_leader(replica) : tick_follower(replica);
}

void handle_glance(Replica& replica) {
  current_watch(replica);
  if (!replica.records() || replica.thread.stepping || is_in_detour(replica)) return;
  std::uint32_t& starved_ticks = turn_state(replica).starved_ticks;
  if (starved_ticks == 0 && others_await_turn(replica)) starved_ticks = 1;
  if (starved_ticks != 0 || is_lease_wanted(replica)) look_for_site(replica);
}

void handle_step(Replica& replica) {
  const SiteChooser::Verdict verdict = [&] {
    const Locked locked(replica);
    return chooser.step(replica.thread);
  }();
  replica.leads() ? act_on_step(replica, verdict) : act_on_step_as_other_build(replica, verdict);
}

void handle_pause(Replica& replica) {
  const std::uint64_t pauses = ++current_watch(replica).pauses;
  if (pauses % kPausesPerLook != 0 || replica.alone()) return;
  if (replica.is_crossbuild()) return give_way_as_other_build(replica);
  if (replica.leads()) {
    if (replica.thread.has_held_signal || may_others_await_turn(replica) ||
        is_lease_wanted(replica))
      return preempt(replica, Place::kPause, pauses);
    // This thread may have taken the core of the one that has handed it the turn.
    sys(SYS_sched_yield);
  } else {
    follow_if_counted(replica, Place::kPause, pauses);
  }
}

void handle_lock(Replica& replica) {
  Watch& watch = current_watch(replica);
  ++watch.locks;
  if (replica.alone() || !holds_turn(replica)) return;
  if (replica.leads()) {
    if (watch.ticks >= kTicksForLock && turn_state(replica).starved_ticks != 0)
      preempt(replica, Place::kLock, watch.locks);
    return;
  }
  if (replica.is_crossbuild()) {
    // One that has read ahead has deferred the changes of turn that it has come upon.
    if (Lookahead::of(replica).has_deferred_turns() ||
        !replica.reader.unfinished().is(protocol::Pseudo::kNothing))
      return;
    await_record(replica);
  }
  follow_if_counted(replica, Place::kLock, watch.locks);
}

// A thread that makes calls only while it holds a lock would never let the one that it wakes find
// that lock free. So now and then it waits for that one, which then goes first.
void note_wake(Replica& replica) {
  constexpr std::uint32_t kWakesPerWait = 512;
  constexpr Nanoseconds kLongestWait = 200 * kMicrosecond;
  if (++watches.of(replica).wakes % kWakesPerWait != 0 || !holds_turn(replica)) return;
  const Nanoseconds deadline = ringbuf::monotonic_now() + kLongestWait;
  while (!others_await_turn(replica) && ringbuf::monotonic_now() < deadline) sys(SYS_sched_yield);
  if (others_await_turn(replica)) turn_state(replica).starved_ticks = kTicksForTurn;
}

void await_end_of_computation(Replica& replica) {
  if (replica.is_crossbuild() || !may_be_preempted(replica) || runs_beside_others()) return;
  await_record(replica);
  const Preemption* next = next_preemption(replica);
  if (next != nullptr && (next->place == Place::kExact || next->place == Place::kMilestone))
    start_search(replica, *next);
}

bool handle_in_search(Replica& replica) {
  const SearchStep step = continue_search(replica);
  if (step == SearchStep::kArrived || step == SearchStep::kGaveUp)
    follow_preemption(replica, step == SearchStep::kArrived);
  return step != SearchStep::kOverran;
}

void follow_preemption(Replica& replica, bool is_exact) {
  make_deferred_turns(replica);
  const Preemption preemption = next_frame(replica).as<frames::Preempted>();
  if (!is_exact && preemption.place != Place::kMilestone) note_inexact_preemption(replica);
  if (!replica.is_crossbuild() &&
      (preemption.place == Place::kExact || preemption.place == Place::kMilestone))
    rewrite_pause(replica, the_variant.from_leader(preemption.count));
  replica.reader.pop();
  if (has_mirrors()) collect_own_stores(replica);
  end_record(replica);
}

}  // namespace variants
