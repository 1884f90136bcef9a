#include "variants/order/slots.h"

#include <atomic>

namespace variants {
namespace {

using protocol::SlotState;

// A thread's ring stays resident once it has gone round, and a process may have thousands.
constexpr std::uint32_t kThreadRingSize = 512 * kKiB;
// Followers may always have this many ended threads yet to run. Each keeps its ring.
constexpr std::uint32_t kLeastBacklog = 256;

bool is_too_far_ahead(std::uint32_t ended_threads) {
  return ended_threads >= kLeastBacklog &&
         (ended_threads >= settings().most_ended_threads ||
          the_variant.arena().backlog_size() >= the_variant.run().lag_allowance);
}

// The wait is charged to those followers, as one for a full ring is.
void wait_for(ringbuf::Hold& hold, std::uint32_t followers) {
  const std::uint32_t never = 0;
  ringbuf::futex_wait(&never, never, kMillisecond);
  hold.charge(followers);
}

// The pages of an ended thread's ring stay in its process's file, where only that can use them
// again.
bool is_kept_for_other_process(const protocol::RingSlot& ring, std::uint64_t own_file) {
  return ring.ring_size == kThreadRingSize && ring.ring_file != 0 && ring.ring_file != own_file;
}

}  // namespace

std::optional<std::uint32_t> allocate_slot(const Replica& parent, bool for_process) {
  const protocol::Arena& arena = the_variant.arena();
  const std::uint64_t file = parent.ring_slot().ring_file;
  const auto prepare = [&](std::uint32_t slot) {
    arena.prepare_slot(slot, for_process ? protocol::kMaxRingSize : kThreadRingSize, file);
    return slot;
  };
  for (std::optional<ringbuf::Hold> hold;;) {
    std::uint32_t backlog = 0;
    std::uint32_t awaited = 0;
    std::uint32_t used = arena.slots_used();
    const bool full = used == arena.geometry().slot_count;
    for (std::uint32_t slot = 0; slot < used; ++slot) {
      std::atomic<SlotState>& state = arena.ring(slot).state;
      SlotState retired = SlotState::kRetired;
      if (state.load(std::memory_order_acquire) != retired) continue;
      if (const std::uint32_t users = arena.users_of(slot);
          users != 0 || arena.ring(slot).head.spilled() != 0) {
        ++backlog;
        awaited |= users;
      } else if ((full || !is_kept_for_other_process(arena.ring(slot), for_process ? 0 : file)) &&
                 state.compare_exchange_strong(retired, SlotState::kFresh)) {
        // Another thread may have had the slot, and retired it, since we looked.
        if (arena.users_of(slot) == 0) return prepare(slot);
        state = SlotState::kRetired;
      }
    }
    if (full && backlog == 0) return std::nullopt;
    if (full || is_too_far_ahead(backlog)) {
      wait_for(hold ? *hold : hold.emplace(arena.run().followers), awaited);
    } else if (arena.run().slots_used.compare_exchange_strong(used, used + 1)) {
      return prepare(used);
    }
  }
}

void wait_until_unused(std::uint32_t slot) {
  const protocol::Arena& arena = the_variant.arena();
  ringbuf::Hold hold(arena.run().followers);
  while (arena.ring(slot).state == SlotState::kRetired && arena.users_of(slot) != 0) {
    arena.run().followers.rouse();
    wait_for(hold, arena.users_of(slot));
  }
}

}  // namespace variants
