#include "variants/slots.h"

#include "variants/variant.h"

namespace variants {
namespace {

using protocol::SlotState;

// A thread's ring stays resident once it has gone round, and a process may have thousands.
constexpr std::uint32_t kThreadRingSize = 512 * interpose::kKiB;
// Ended threads that followers may have yet to run. Each keeps its ring.
constexpr std::uint32_t kMaxBacklog = 256;

// The followers that still need a retired slot.
std::uint32_t users_of(std::uint32_t slot) {
  const protocol::Arena& arena = the_variant.arena();
  std::uint32_t users = arena.run().followers.members.load(std::memory_order_acquire);
  for (unsigned i = 0; i < arena.geometry().area_count(); ++i) {
    if (arena.slot(i, slot).done.load(std::memory_order_acquire)) users &= ~(1U << i);
  }
  return users;
}

std::uint32_t prepare(std::uint32_t slot, bool for_process) {
  the_variant.arena().prepare_slot(slot, for_process ? protocol::kMaxRingSize : kThreadRingSize);
  return slot;
}

// Counts as a wait for a full ring does.
void wait_for(std::uint32_t followers) {
  const ringbuf::Nanoseconds before = ringbuf::monotonic_now();
  const std::uint32_t never = 0;
  ringbuf::futex_wait(&never, never, ringbuf::kMillisecond);
  const ringbuf::Nanoseconds waited = ringbuf::monotonic_now() - before;
  for (unsigned i = 0; i < protocol::kMaxVariants; ++i) {
    if ((followers >> i & 1) != 0) the_variant.run().followers.waited_for[i] += waited;
  }
}

}  // namespace

std::optional<std::uint32_t> allocate_slot(bool for_process) {
  const protocol::Arena& arena = the_variant.arena();
  for (;;) {
    std::uint32_t backlog = 0;
    std::uint32_t awaited = 0;
    std::uint32_t used = arena.slots_used();
    for (std::uint32_t slot = 0; slot < used; ++slot) {
      std::atomic<SlotState>& state = arena.ring(slot).state;
      SlotState retired = SlotState::kRetired;
      if (state.load(std::memory_order_acquire) != retired) continue;
      if (const std::uint32_t users = users_of(slot); users != 0) {
        ++backlog;
        awaited |= users;
      } else if (state.compare_exchange_strong(retired, SlotState::kFresh)) {
        // Another thread may have had the slot, and retired it, since we looked.
        if (users_of(slot) == 0) return prepare(slot, for_process);
        state = SlotState::kRetired;
      }
    }
    const bool full = used == arena.geometry().slot_count;
    if (full && backlog == 0) return std::nullopt;
    if (full || backlog >= kMaxBacklog) {
      wait_for(awaited);
    } else if (arena.run().slots_used.compare_exchange_strong(used, used + 1)) {
      return prepare(used, for_process);
    }
  }
}

}  // namespace variants
