#include "variants/agreement.h"

#include <sys/mman.h>

#include "variants/builds/call_classes.h"
#include "variants/channel.h"
#include "variants/evidence.h"
#include "variants/failover/parking.h"

namespace variants {
namespace {

using interpose::set_of;

// A follower may be dropped meanwhile, and nobody says so.
constexpr ringbuf::Nanoseconds kLongestSleep = 4 * ringbuf::kMillisecond;

bool raises_crash(const Call& call) {
  if (call.number != SYS_kill && call.number != SYS_tkill && call.number != SYS_tgkill)
    return false;
  const int signal = call.integer(call.number == SYS_tgkill ? 2 : 1);
  const VirtualPid self = call.number == SYS_tkill ? call.replica.tid : call.replica.process->pid;
  return call.integer(0) == static_cast<int>(self) && signal >= 1 &&
         signal <= interpose::kSignalCount &&
         (set_of(signal) & (interpose::kTrapSignals | set_of(SIGABRT) | set_of(SIGKILL))) != 0;
}

// The table's mark is for the call as such, whatever it is asked to do.
[[gnu::noinline]] bool is_sensitive(const Call& call) {
  switch (call.number) {
    case SYS_open:
      return !opens_for_reading(call.integer(1));
    case SYS_openat:
      return !opens_for_reading(call.integer(2));
    case SYS_mmap:
      return (call.integer(2) & PROT_EXEC) != 0 ||
             (call.integer(3) & (MAP_SHARED | MAP_ANONYMOUS)) == MAP_SHARED;
    case SYS_mprotect:
      return (call.integer(2) & PROT_EXEC) != 0;
    case SYS_madvise:
      return call.integer(2) == MADV_REMOVE;
    case SYS_prlimit64:
      return call.arguments[2] != 0;
    default:
      return call.description.is_sensitive();
  }
}

bool is_in_lockstep(const Call& call) {
  const protocol::Run& run = the_variant.run();
  if (run.lockstep == protocol::Lockstep::kOff || call.for_loader || call.skippable) return false;
  return run.lockstep == protocol::Lockstep::kAll || is_sensitive(call);
}

void testify(Call& call, std::uint32_t hold) {
  std::atomic<std::uint32_t>& testified = call.replica.ring_slot().testified;
  if (testified == hold) return;
  const interpose::ScopedDescriptor evidence(gather_evidence(call));
  send(call.replica, make_message(call.replica, protocol::Topic::kEvidence), evidence.get());
  testified = hold;
  ringbuf::futex_wake(&testified);
}

void await_follower(Call& call, unsigned id, std::uint32_t hold,
                    std::optional<ringbuf::Hold>& waiting) {
  ringbuf::Audience& followers = the_variant.run().followers;
  const protocol::VariantSlot& follower = the_variant.arena().slot(id, call.replica.slot());
  if ((followers.members >> id & 1) == 0) return;
  if (follower.may_nap) followers.rouse();
  if (poll_briefly([&] { return follower.agreed == hold; })) return;
  // The thread that has to answer may be waiting for another, which naps.
  followers.rouse();
  call.replica.ring_slot().sleeps_while_held = true;
  ringbuf::Hold& wait = waiting ? *waiting : waiting.emplace(followers);

  while ((followers.members >> id & 1) != 0) {
    const std::uint32_t agreed = follower.agreed;
    if (agreed == hold) return;
    if (follower.disagreed == hold) testify(call, hold);
    if (must_park(call.replica)) park(call.replica);
    ringbuf::futex_wait(&follower.agreed, agreed, kLongestSleep);
    wait.charge(1U << id);
  }
}

}  // namespace

void mark_held(Call& call) {
  if (call.number == static_cast<std::uint64_t>(protocol::Pseudo::kFault) || raises_crash(call)) {
    call.detail |= protocol::kHeld | protocol::kCrash;
  } else if (is_in_lockstep(call)) {
    call.detail |= protocol::kHeld;
  }
}

void await_agreement(Call& call, std::uint32_t followers) {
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
  constexpr ringbuf::Nanoseconds kPatience = ringbuf::kSecond;
  const protocol::RingSlot& leaders = replica.ring_slot();
  const std::uint32_t hold = leaders.holds;
  if (replica.counters().agreed == hold) return;
  replica.counters().disagreed = hold;
  const std::uint32_t testified = leaders.testified;
  if (testified != hold) ringbuf::futex_wait(&leaders.testified, testified, kPatience);
}

}  // namespace variants
