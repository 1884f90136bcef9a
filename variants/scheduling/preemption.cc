#include "variants/scheduling/preemption.h"

#include <bit>
#include <utility>

#include "interpose/rewriter.h"
#include "interpose/x86/probe.h"
#include "variants/engine/call.h"
#include "variants/engine/signal_delivery.h"
#include "variants/engine/thread_end.h"
#include "variants/order/lookahead.h"
#include "variants/order/turn.h"
#include "variants/report/evidence.h"

namespace variants {
namespace {

using interpose::Probe;
using protocol::Preemption;
using Place = Preemption::Place;

// What the ticks have shown of a thread since its last record.
struct Watch {
  std::uint64_t records_seen = 0;
  std::uint32_t quiet_ticks = 0;  // In a row, without a record.
  Address first_seen_at = 0;
  Address last_preempted_at = 0;
  Address last_counting_at = 0;
  bool tight = false;     // It has stayed near one address.
  bool has_spun = false;  // It was pre-empted not long ago.
  Probe probe;
};
MVX_PER_THREAD PerThread<Watch> watches;

constexpr std::uint32_t kTicksPerSecond = kSecond / protocol::kTickPeriod;
// How long a thread whose state does not repeat may keep others waiting. A signal's handler
// seldom depends on where it interrupts, and a thread that stays in one place is probably
// counting while it waits. One that roams is working, and will make a call in the end.
constexpr std::uint32_t kPatienceWithSignal = kTicksPerSecond / 2;
constexpr std::uint32_t kPatienceInOnePlace = 2 * kTicksPerSecond;
constexpr std::uint32_t kPatienceAtWork = 20 * kTicksPerSecond;
constexpr std::uint32_t kPatienceInSamePlaceAgain = 3;

// Longer than libraries poll before they sleep, so that a follower does not run out of the loop.
constexpr std::uint32_t kPatienceWhileCounting = 32;
constexpr Address kNearby = 512;

bool is_near(Address a, Address b) { return a - b + kNearby <= 2 * kNearby; }

void preempt(Replica& replica, Place place) {
  Watch& watch = watches.of(replica);
  interpose::Registers& registers = replica.thread.registers;
  replica.writer.write<frames::Preempted>(
      {registers.rip, as_array(registers)[watch.probe.counter()], watch.quiet_ticks, place,
       std::bit_cast<Preemption::CountedWords>(watch.probe.counted_words())});
  if (place != Place::kRepeatingLoop) watch.last_preempted_at = registers.rip;
  pass_turn(replica);
  end_record(replica);
  watch.has_spun = true;
}

std::uint32_t patience(const Replica& replica) {
  const Watch& watch = watches.of(replica);
  if (watch.tight && is_near(watch.last_preempted_at, replica.thread.registers.rip)) {
    return kPatienceInSamePlaceAgain;
  }
  if (replica.thread.has_held_signal) return kPatienceWithSignal;
  return watch.tight ? kPatienceInOnePlace : kPatienceAtWork;
}

void tick_leader(Replica& replica) {
  Thread& thread = replica.thread;
  Watch& watch = watches.of(replica);
  if (!thread.has_held_signal && !others_await_turn(replica)) return;
  const std::uint32_t ticks = ++turn_state(replica).starved_ticks;
  if (ticks > patience(replica) && !interpose::is_at_stub(thread)) {
    return preempt(replica, watch.tight ? Place::kSmallLoop : Place::kAnywhere);
  }
  // Stepping is slow, so a thread that is really at work is bothered less and less.
  if (ticks <= 4 || ticks % 16 == 0) watch.probe.start_nearby(thread);
}

void step_leader(Replica& replica, Probe::Verdict verdict) {
  Watch& watch = watches.of(replica);
  const Address address = replica.thread.registers.rip;
  if (verdict == Probe::Verdict::kRepeating) return preempt(replica, Place::kRepeatingLoop);
  const Address before =
      std::exchange(watch.last_counting_at, verdict == Probe::Verdict::kCounting ? address : 0);
  const bool has_stayed =
      is_near(before, address) && turn_state(replica).starved_ticks >= kPatienceWhileCounting;
  // A thread that has only just come back may be about to leave the loop, and a follower that did
  // so before its own tick would have gone too far.
  const bool is_back = is_near(watch.last_preempted_at, address) && watch.quiet_ticks > 1;
  if (verdict == Probe::Verdict::kCounting && (has_stayed || is_back)) {
    preempt(replica, Place::kCountingLoop);
  }
}

// A follower that has made no call for long sends its evidence now. It may be hanging, and once
// that counts as a stall it can no longer be asked where.
void leave_evidence(Replica& replica) {
  constexpr std::uint32_t kFirstTick = 32;
  const std::uint32_t ticks = watches.of(replica).quiet_ticks;
  if (ticks < kFirstTick || (ticks & (ticks - 1)) != 0) return;
  send_evidence(make_pseudo_call(replica), replica.counters().calls.get());
}

void tick_follower(Replica& replica) {
  leave_evidence(replica);
  // The thread may be spinning until another has run, so it stops deferring changes of turn.
  if (watches.of(replica).tight && watches.of(replica).quiet_ticks > 4)
    make_deferred_turns(replica);
  const Frame* frame = peek_frame(replica);
  if (replica.reader.ring().finished()) follow_leader_out(replica);

  if (frame == nullptr || !frame->is<frames::Preempted>()) return;
  const Preemption preemption = frame->as<frames::Preempted>();
  const Address address = the_variant.from_leader(preemption.address);
  Thread& thread = replica.thread;
  if (preemption.place <= Place::kCountingLoop)
    return watches.of(replica).probe.start(thread, address);
  const bool arrived =
      preemption.place == Place::kAnywhere || is_near(address, thread.registers.rip);
  if (arrived && watches.of(replica).quiet_ticks >= preemption.ticks &&
      !interpose::is_at_stub(thread)) {
    follow_preemption(replica);
  }
}

void take_over_counts(Replica& replica, const Preemption& preemption) {
  if (preemption.counted_words == Preemption::CountedWords{}) {
    as_array(replica.thread.registers)[watches.of(replica).probe.counter()] = preemption.count;
  }
  for (const Preemption::CountedWord& counted : preemption.counted_words) {
    store(the_variant.from_leader(counted.address), counted.value);
  }
}

void step_follower(Replica& replica, Probe::Verdict verdict) {
  const Preemption preemption = next_frame(replica).as<frames::Preempted>();
  const bool counts = preemption.place == Place::kCountingLoop;
  if (verdict != (counts ? Probe::Verdict::kCounting : Probe::Verdict::kRepeating)) return;
  if (counts) take_over_counts(replica, preemption);
  follow_preemption(replica);
}

}  // namespace

void handle_tick(Replica& replica) {
  if (replica.alone() || replica.thread.stepping) return;
  Watch& watch = watches.of(replica);
  const Address address = replica.thread.registers.rip;
  if (watch.records_seen != replica.record_count) {
    watch.records_seen = replica.record_count;
    watch.quiet_ticks = turn_state(replica).starved_ticks = 0;
    // A busy thread is not worth stepping, unless it has been found spinning not long ago. A
    // follower knows from the ring whether there is anything to do.
    if (replica.leads() && !std::exchange(watch.has_spun, false)) return;
  }
  if (watch.quiet_ticks++ == 0) {
    watch.first_seen_at = address;
    watch.tight = true;
  }
  watch.tight &= is_near(watch.first_seen_at, address);
  replica.leads() ? tick_leader(replica) : tick_follower(replica);
}

void handle_step(Replica& replica) {
  const Probe::Verdict verdict = watches.of(replica).probe.step(replica.thread);
  if (verdict == Probe::Verdict::kUndecided) return;
  replica.leads() ? step_leader(replica, verdict) : step_follower(replica, verdict);
}

void follow_preemption(Replica& replica) {
  make_deferred_turns(replica);
  if (next_frame(replica).as<frames::Preempted>().place != Place::kRepeatingLoop)
    note_inexact_preemption(replica);
  replica.reader.pop();
  end_record(replica);
}

}  // namespace variants
