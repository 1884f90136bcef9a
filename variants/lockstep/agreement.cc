#include "variants/lockstep/agreement.h"

#include <atomic>
#include <csignal>
#include <optional>

#include "variants/engine/reading.h"
#include "variants/report/crashes.h"
#include "variants/report/evidence.h"

namespace variants {
namespace {

// A waiting leader wakes this often, since nothing wakes it when a follower is dropped.
constexpr Nanoseconds kLongestSleep = 4 * kMillisecond;

// Those who have to agree to the thread's held record. One that joins after the record was begun
// may get it from the recording, where it cannot agree to it.
MVX_PER_THREAD PerThread<std::uint32_t> awaited_followers;

bool is_in_lockstep(const Call& call) {
  return !call.for_loader && !call.skippable && is_under_lockstep(call.description, call.arguments);
}

void send_evidence_once(Call& call, std::uint32_t hold) {
  std::atomic<std::uint32_t>& evidence_sent_for = call.replica.ring_slot().evidence_sent_for;
  if (evidence_sent_for == hold) return;
  send_evidence(call);
  evidence_sent_for = hold;
  ringbuf::futex_wake(&evidence_sent_for);
}

void await_follower(Call& call, unsigned id, std::uint32_t hold,
                    std::optional<ringbuf::Hold>& waiting) {
  ringbuf::Audience& followers = the_variant.run().followers;
  const protocol::VariantSlot& follower = the_variant.arena().slot(id, call.replica.slot());
  if ((followers.members >> id & 1) == 0) return;
  if (follower.may_nap) followers.rouse();
  if (poll_briefly([&] { return follower.agreed == hold; })) return;
  // The follower's thread may be waiting for the turn of another that is napping, so all are woken.
  followers.rouse();
  call.replica.ring_slot().sleeps_while_held = true;
  ringbuf::Hold& wait = waiting ? *waiting : waiting.emplace(followers);

  while ((followers.members >> id & 1) != 0) {
    const std::uint32_t agreed = follower.agreed;
    if (agreed == hold) return;
    if (follower.disagreed == hold) send_evidence_once(call, hold);
    run_hooks(stage::Waiting{}, call.replica);
    ringbuf::futex_wait(&follower.agreed, agreed, kLongestSleep);
    wait.charge(1U << id);
  }
}

}  // namespace

void mark_held(Call& call) {
  if ((settings().failover || settings().lockstep != protocol::Lockstep::kOff) &&
      (call.entry().is(protocol::Pseudo::kFault) || crash_raised_by(call) != 0)) {
    call.detail |= protocol::kHeld | protocol::kCrash;
  } else if (is_in_lockstep(call)) {
    call.detail |= protocol::kHeld;
  }
  if ((call.detail & protocol::kHeld) == 0) return;
  awaited_followers.of(call.replica) = the_variant.run().followers.members;
  ++call.replica.ring_slot().holds;
  call.replica.ring_slot().is_crashing = (call.detail & protocol::kCrash) != 0;
}

void await_agreement(Call& call) {
  call.replica.writer.publish();
  const std::uint32_t followers = awaited_followers.of(call.replica);
  protocol::RingSlot& own = call.replica.ring_slot();
  std::optional<ringbuf::Hold> waiting;
  for (unsigned id = 0; id < the_variant.arena().geometry().variant_count; ++id) {
    if ((followers >> id & 1) != 0) await_follower(call, id, own.holds, waiting);
  }
  own.sleeps_while_held.store(false, std::memory_order_relaxed);
  own.is_crashing.store(false, std::memory_order_relaxed);
}

void agree(const Replica& replica) {
  replica.counters().agreed = replica.ring_slot().holds.load();
  // Sequentially consistent, as is the leader's store and load: one side sees the other.
  if (replica.ring_slot().sleeps_while_held) ringbuf::futex_wake(&replica.counters().agreed);
}

void disagree(const Replica& replica) {
  constexpr Nanoseconds kPatience = kSecond;
  const protocol::RingSlot& leaders = replica.ring_slot();
  const std::uint32_t hold = leaders.holds;
  if (replica.counters().agreed == hold) return;
  replica.counters().disagreed = hold;
  const std::uint32_t evidence_sent_for = leaders.evidence_sent_for;
  if (evidence_sent_for != hold)
    ringbuf::futex_wait(&leaders.evidence_sent_for, evidence_sent_for, kPatience);
}

bool is_under_lockstep(const Description& row, const Arguments& arguments) {
  return settings().lockstep == protocol::Lockstep::kAll ||
         (settings().lockstep == protocol::Lockstep::kSensitive && is_sensitive(row, arguments));
}

}  // namespace variants
