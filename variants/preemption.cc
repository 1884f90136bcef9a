#include "variants/preemption.h"

#include <bit>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "variants/calls/exit.h"
#include "variants/domain.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using protocol::Preemption;

constexpr std::uint32_t kTicksPerSecond = ringbuf::kSecond / protocol::kTickPeriod;
// How long a thread whose state does not repeat may keep others waiting. A signal's handler
// seldom depends on where it interrupts, and a thread that stays in one place is probably
// counting while it waits. One that roams is working, and will make a call in the end.
constexpr std::uint32_t kPatienceWithSignal = kTicksPerSecond / 2;
constexpr std::uint32_t kPatienceInOnePlace = 2 * kTicksPerSecond;
constexpr std::uint32_t kPatienceAtWork = 20 * kTicksPerSecond;
constexpr std::uint32_t kPatienceInSamePlaceAgain = 3;

constexpr std::uint16_t kMaxSteps = 400;
// With a counter in memory, the flags still repeat now and then, but not thrice in a row.
constexpr std::uint16_t kVisitsNeeded = 4;
constexpr Address kNearby = 512;

bool is_near(Address a, Address b) { return a - b + kNearby <= 2 * kNearby; }

// A digest of the registers, and of the stack where a compiler keeps a loop's variables.
std::uint64_t digest_state(const Thread& thread) {
  constexpr std::uint64_t kResumeFlag = 0x10000;
  struct alignas(16) {
    std::uint64_t vector[64];
    std::uint64_t stack[64];
    interpose::Registers registers;
  } state{.vector = {}, .stack = {}, .registers = thread.registers};
  state.registers.rflags &= ~(kResumeFlag | interpose::kTrapFlag);
  asm volatile("fxsave64 %0" : "+m"(state.vector));
  interpose::copy_readable_part(state.stack, thread.registers.rsp - 128, sizeof state.stack);
  std::uint64_t digest = 0;
  for (const std::uint64_t word :
       std::bit_cast<std::array<std::uint64_t, sizeof state / 8>>(state)) {
    digest = (std::rotl(digest, 23) ^ word) * 0x9e3779b97f4a7c15;
  }
  return digest;
}

void start_stepping(Replica& replica, Address address) {
  if (interpose::is_at_stub(replica.thread)) return;
  replica.watch.probe_address = address;
  replica.watch.steps = 0;
  replica.watch.visits = 0;
  replica.thread.stepping = true;
  replica.thread.registers.rflags |= interpose::kTrapFlag;
}

void preempt(Replica& replica, bool exact) {
  Watch& watch = replica.watch;
  const Address address = replica.thread.registers.rip;
  replica.write(Tag::kPreempted, 0, Preemption{address, watch.quiet_ticks, exact, watch.tight});
  if (!exact) watch.last_preempted_at = address;
  yield_turn(replica, true);
  take_turn(replica);
  end_record(replica);
  // A thread that was spinning is looked at again on the very next tick.
  watch.records_seen = replica.record_count;
  watch.quiet_ticks = watch.starved_ticks = 0;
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
  if (!thread.holding && !others_await_turn(replica)) return;
  const std::uint32_t ticks = ++replica.watch.starved_ticks;
  if (ticks > patience(replica) && !interpose::is_at_stub(thread)) return preempt(replica, false);
  // Stepping is slow, so a thread that is really at work is bothered less and less.
  if ((ticks & (ticks - 1)) == 0 || ticks % 32 == 0) start_stepping(replica, thread.registers.rip);
}

void tick_follower(Replica& replica) {
  if (replica.consumer().finished()) follow_leader_out(replica);
  const Frame* frame = replica.consumer().peek();
  if (frame == nullptr || frame->tag != static_cast<std::uint16_t>(Tag::kPreempted)) return;
  const Preemption preemption = body_of<Preemption>(*frame);
  const Address address = the_variant.from_leader(preemption.address);
  const std::uint32_t ticks = replica.watch.quiet_ticks;
  if (preemption.exact) return start_stepping(replica, address);
  const bool arrived = preemption.tight ? is_near(address, replica.thread.registers.rip) : true;
  if (arrived && ticks >= preemption.ticks && !interpose::is_at_stub(replica.thread)) {
    follow_preemption(replica);
  }
}

}  // namespace

void handle_tick(Replica& replica) {
  if (replica.alone() || replica.thread.stepping) return;
  Watch& watch = replica.watch;
  const Address address = replica.thread.registers.rip;
  if (watch.records_seen != replica.record_count) {
    watch.records_seen = replica.record_count;
    watch.quiet_ticks = watch.starved_ticks = 0;
    // A follower knows from the ring whether there is anything to do.
    if (replica.leads()) return;
  }
  if (watch.quiet_ticks++ == 0) {
    watch.first_seen_at = address;
    watch.tight = true;
  }
  watch.tight &= is_near(watch.first_seen_at, address);
  replica.leads() ? tick_leader(replica) : tick_follower(replica);
}

void handle_step(Replica& replica) {
  Thread& thread = replica.thread;
  Watch& watch = replica.watch;
  if (++watch.steps > kMaxSteps * (watch.visits + 1) || interpose::is_at_stub(thread)) {
    return stop_stepping(thread);
  }
  if (thread.registers.rip != watch.probe_address) return;
  const std::uint64_t state = digest_state(thread);
  if (watch.visits != 0 && state != watch.probe_state) return stop_stepping(thread);
  watch.probe_state = state;
  if (++watch.visits < kVisitsNeeded) return;
  stop_stepping(thread);
  replica.leads() ? preempt(replica, true) : follow_preemption(replica);
}

void stop_stepping(Thread& thread) {
  thread.stepping = false;
  thread.registers.rflags &= ~interpose::kTrapFlag;
}

void follow_preemption(Replica& replica) {
  if (!body_of<Preemption>(replica.next()).exact) note_inexact_preemption(replica);
  replica.pop();
  end_record(replica);
}

}  // namespace variants
