#include "variants/preemption.h"

#include <utility>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "variants/calls/exit.h"
#include "variants/channel.h"
#include "variants/domain.h"
#include "variants/evidence.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using protocol::Preemption;
using Place = Preemption::Place;

constexpr std::uint32_t kTicksPerSecond = ringbuf::kSecond / protocol::kTickPeriod;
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
  Watch& watch = replica.watch;
  interpose::Registers& registers = replica.thread.registers;
  replica.write(Tag::kPreempted, 0,
                Preemption{registers.rip, as_array(registers)[watch.probe.counter()],
                           watch.quiet_ticks, place, watch.probe.tallies()});
  if (place != Place::kRepeatingLoop) watch.last_preempted_at = registers.rip;
  pass_turn(replica);
  end_record(replica);
  watch.has_spun = true;
}

std::uint32_t patience(const Replica& replica) {
  const Watch& watch = replica.watch;
  if (watch.tight && is_near(watch.last_preempted_at, replica.thread.registers.rip)) {
    return kPatienceInSamePlaceAgain;
  }
  if (replica.thread.holding) return kPatienceWithSignal;
  return watch.tight ? kPatienceInOnePlace : kPatienceAtWork;
}

void tick_leader(Replica& replica) {
  Thread& thread = replica.thread;
  Watch& watch = replica.watch;
  if (!thread.holding && !others_await_turn(replica)) return;
  const std::uint32_t ticks = ++watch.starved_ticks;
  if (ticks > patience(replica) && !interpose::is_at_stub(thread)) {
    return preempt(replica, watch.tight ? Place::kSmallLoop : Place::kAnywhere);
  }
  // Stepping is slow, so a thread that is really at work is bothered less and less.
  if (ticks <= 4 || ticks % 16 == 0) watch.probe.start_nearby(thread);
}

void step_leader(Replica& replica, Probe::Verdict verdict) {
  Watch& watch = replica.watch;
  const Address address = replica.thread.registers.rip;
  if (verdict == Probe::Verdict::kRepeating) return preempt(replica, Place::kRepeatingLoop);
  const Address before =
      std::exchange(watch.last_counting_at, verdict == Probe::Verdict::kCounting ? address : 0);
  const bool has_stayed = is_near(before, address) && watch.starved_ticks >= kPatienceWhileCounting;
  // A thread that has only just come back may be about to leave the loop, and a follower that did
  // so before its own tick would have gone too far.
  const bool is_back = is_near(watch.last_preempted_at, address) && watch.quiet_ticks > 1;
  if (verdict == Probe::Verdict::kCounting && (has_stayed || is_back)) {
    preempt(replica, Place::kCountingLoop);
  }
}

// It may be hanging, and by the time that counts as a stall it cannot be asked where.
void leave_evidence(Replica& replica) {
  constexpr std::uint32_t kFirstTick = 32;
  const std::uint32_t ticks = replica.watch.quiet_ticks;
  if (ticks < kFirstTick || (ticks & (ticks - 1)) != 0) return;
  const interpose::ScopedDescriptor evidence(
      gather_evidence(make_pseudo_call(replica, protocol::Pseudo::kNothing)));
  protocol::Message message = make_message(replica, protocol::Topic::kEvidence);
  message.index = replica.counters().calls.get();
  send(replica, message, evidence.get());
}

void tick_follower(Replica& replica) {
  leave_evidence(replica);
  // It may be spinning until another thread has run.
  if (replica.watch.tight && replica.watch.quiet_ticks > 4)
    replica.backlog.turns.carry_out(replica);
  const Frame* frame = replica.peek();
  if (replica.consumer().finished()) follow_leader_out(replica);

  if (frame == nullptr || frame->tag != static_cast<std::uint16_t>(Tag::kPreempted)) return;
  const Preemption preemption = body_of<Preemption>(*frame);
  const Address address = the_variant.from_leader(preemption.address);
  Thread& thread = replica.thread;
  if (preemption.place <= Place::kCountingLoop) return replica.watch.probe.start(thread, address);
  const bool arrived =
      preemption.place == Place::kAnywhere || is_near(address, thread.registers.rip);
  if (arrived && replica.watch.quiet_ticks >= preemption.ticks && !interpose::is_at_stub(thread)) {
    follow_preemption(replica);
  }
}

void take_over_counts(Replica& replica, const Preemption& preemption) {
  if (preemption.tallies == Preemption::Tallies{}) {
    as_array(replica.thread.registers)[replica.watch.probe.counter()] = preemption.count;
  }
  for (const Preemption::Tally& tally : preemption.tallies) {
    interpose::store(the_variant.from_leader(tally.address), tally.value);
  }
}

void step_follower(Replica& replica, Probe::Verdict verdict) {
  const Preemption preemption = body_of<Preemption>(replica.next());
  const bool counts = preemption.place == Place::kCountingLoop;
  if (verdict != (counts ? Probe::Verdict::kCounting : Probe::Verdict::kRepeating)) return;
  if (counts) take_over_counts(replica, preemption);
  follow_preemption(replica);
}

}  // namespace

void handle_tick(Replica& replica) {
  if (replica.alone() || replica.thread.stepping) return;
  Watch& watch = replica.watch;
  const Address address = replica.thread.registers.rip;
  if (watch.records_seen != replica.record_count) {
    watch.records_seen = replica.record_count;
    watch.quiet_ticks = watch.starved_ticks = 0;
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
  const Probe::Verdict verdict = replica.watch.probe.step(replica.thread);
  if (verdict == Probe::Verdict::kUndecided) return;
  replica.leads() ? step_leader(replica, verdict) : step_follower(replica, verdict);
}

void follow_preemption(Replica& replica) {
  replica.backlog.turns.carry_out(replica);
  if (body_of<Preemption>(replica.next()).place != Place::kRepeatingLoop)
    note_inexact_preemption(replica);
  replica.pop();
  end_record(replica);
}

}  // namespace variants
