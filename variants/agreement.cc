#include "variants/agreement.h"

#include "variants/failover/parking.h"

namespace variants {
namespace {

using interpose::set_of;

// A follower may be dropped meanwhile, and nobody says so.
constexpr ringbuf::Nanoseconds kLongestSleep = ringbuf::kMillisecond;

bool raises_crash(const Call& call) {
  if (call.number != SYS_kill && call.number != SYS_tkill && call.number != SYS_tgkill)
    return false;
  const int signal = call.integer(call.number == SYS_tgkill ? 2 : 1);
  const VirtualPid self = call.number == SYS_tkill ? call.replica.tid : call.replica.process->pid;
  return call.integer(0) == static_cast<int>(self) && signal >= 1 &&
         signal <= interpose::kSignalCount &&
         (set_of(signal) & (interpose::kTrapSignals | set_of(SIGABRT) | set_of(SIGKILL))) != 0;
}

}  // namespace

void mark_crash(Call& call) {
  if (call.number == static_cast<std::uint64_t>(protocol::Pseudo::kFault) || raises_crash(call)) {
    call.detail |= protocol::kHeld | protocol::kCrash;
  }
}

void await_agreement(Call& call) {
  Replica& replica = call.replica;
  const protocol::Arena& arena = the_variant.arena();
  ringbuf::Audience& followers = arena.run().followers;
  const std::uint32_t hold = replica.ring_slot().holds;
  followers.rouse();
  for (unsigned id = 0; id < arena.geometry().variant_count; ++id) {
    const std::atomic<std::uint32_t>& agreed = arena.slot(id, replica.slot()).agreed;
    for (std::uint32_t seen = 0; (followers.members >> id & 1) != 0 && (seen = agreed) != hold;) {
      if (must_park(replica)) park(replica);
      const ringbuf::Nanoseconds before = ringbuf::monotonic_now();
      ringbuf::futex_wait(&agreed, seen, kLongestSleep);
      followers.waited_for[id] += ringbuf::monotonic_now() - before;
    }
  }
  replica.ring_slot().is_crashing = false;
}

void agree(Call& call) {
  call.replica.counters().agreed = call.replica.ring_slot().holds.load();
  ringbuf::futex_wake(&call.replica.counters().agreed);
}

}  // namespace variants
