#include "variants/recording/old_preemption.h"

#include "interpose/x86/probe.h"
#include "variants/scheduling/preemption.h"

namespace variants {
namespace {

using interpose::Probe;
using Place = protocol::Preemption::Place;

// The body of a Preempted frame in such a recording.
struct OldPreemption : protocol::Preemption {
  // A word of memory that changes each time round, as the counters of a JIT's profile do.
  struct CountedWord {
    Address address;  // 0 if there is none.
    std::uint64_t value;
  };
  std::array<CountedWord, 16> counted_words;
};

MVX_PER_THREAD PerThread<Probe> probes;

// The count is in some words of memory or, with none of those, in a register.
void take_over_counts(Replica& replica, const OldPreemption& preemption) {
  bool is_in_register = true;
  for (const auto [address, value] : preemption.counted_words) {
    is_in_register &= address == 0;
    store(the_variant.from_leader(address), value);
  }
  if (is_in_register)
    as_array(replica.thread.registers)[probes.of(replica).counter()] = preemption.count;
}

}  // namespace

bool follow_old_preemption(Replica& replica) {
  constexpr Address kNearby = 512;
  Thread& thread = replica.thread;
  const Frame* frame = peek_frame(replica);
  if (frame == nullptr || !frame->is<frames::Preempted>() || frame->size < sizeof(OldPreemption))
    return false;
  const auto& preemption = *reinterpret_cast<const OldPreemption*>(frame->body());
  const Address address = the_variant.from_leader(preemption.address);
  if (preemption.place == Place::kAnywhere) return false;
  if (preemption.place == Place::kSmallLoop)
    return address - thread.registers.rip + kNearby > 2 * kNearby;

  if (thread.event == interpose::Event::kTick) {
    if (!thread.stepping) probes.of(replica).start(thread, address);
    return true;
  }
  const bool counts = preemption.place == Place::kCountingLoop;
  if (probes.of(replica).step(thread) ==
      (counts ? Probe::Verdict::kCounting : Probe::Verdict::kRepeating)) {
    if (counts) take_over_counts(replica, preemption);
    follow_preemption(replica, !counts);
  }
  return true;
}

}  // namespace variants
