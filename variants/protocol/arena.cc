#include "variants/protocol/arena.h"

#include <utility>

namespace protocol {
namespace {

static_assert(std::atomic<std::uint64_t>::is_always_lock_free);

constexpr std::size_t whole_pages(std::size_t size) { return (size + 4095) & ~std::size_t{4095}; }

}  // namespace

std::size_t Geometry::area_offset(unsigned variant) const {
  return whole_pages(sizeof(Run) + ring_count() * sizeof(RingSlot)) +
         variant * whole_pages(sizeof(VariantHeader) + slot_count * sizeof(VariantSlot));
}

ArenaPart Geometry::part(unsigned index) const {
  constexpr std::size_t kLeadersStart = offsetof(Run, followers);
  if (index == 0) return {0, kLeadersStart};
  if (index == 1) return {kLeadersStart, area_offset(0) - kLeadersStart};
  const unsigned last_part = part_of(variant_count - 1);
  const unsigned first = index > last_part ? tap() : index - kFirstAreaPart;
  const unsigned end = index == last_part ? variant_count : first + 1;
  return {area_offset(first), area_offset(end) - area_offset(first)};
}

void VariantSlot::forget_unpublished_call(const ringbuf::Head& head) {
  if (std::exchange(end_of_last_call, 0) <= head.published()) return;
  calls.set(earlier_calls);
  progress.set(earlier_progress);
}

Arena::Arena(void* base, Geometry geometry)
    : base_(static_cast<std::byte*>(base)), geometry_(geometry) {}

std::uint32_t Arena::slots_used() const {
  return std::min(run().slots_used.load(std::memory_order_acquire), geometry_.slot_count);
}

bool Arena::is_mirror_mapped(std::uint32_t index) const {
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    if (ring(i).mirrors_used.has(index) && ring(i).state == SlotState::kInUse) return true;
  }
  return false;
}

std::uint32_t Arena::users_of(std::uint32_t index) const {
  std::uint32_t users = run().followers.members.load(std::memory_order_acquire);
  for (unsigned i = 0; i < geometry_.area_count(); ++i) {
    if ((users >> i & 1) != 0 && slot(i, index).done.load(std::memory_order_acquire))
      users &= ~(1U << i);
  }
  return users;
}

std::uint64_t Arena::backlog_size() const {
  std::uint64_t size = 0;
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    const RingSlot& shared = ring(i);
    size += shared.head.spilled();
    if (shared.state == SlotState::kRetired && users_of(i) != 0)
      size += whole_pages(std::min<std::uint64_t>(shared.head.published(), shared.ring_size));
  }
  return size;
}

void Arena::prepare_slot(std::uint32_t index, std::uint32_t ring_size,
                         std::uint64_t ring_file) const {
  RingSlot& shared = ring(index);
  shared.has_pid_namespace = false;
  shared.head.position = 0;
  shared.head.wanted = 0;
  shared.head.spill.reset();
  shared.ring_size = ring_size;
  shared.ring_file = ring_file;
  ++shared.generation;
  shared.executable_descriptor = -1;
  shared.executable = {};
  shared.progress.is_suspended = shared.settings.are_known = false;
  shared.runs_detached = false;
  shared.is_meant_to_die = shared.abandoned = shared.was_killed = false;
  shared.ticket_position = UINT64_MAX;
  shared.mirrors_used.assign({});
  const std::uint32_t users = run().followers.members | 1U << run().leader;
  for (unsigned variant = 0; variant < geometry_.area_count(); ++variant) {
    if ((users >> variant & 1) != 0) prepare_for(variant, index, shared.generation, false);
  }
  shared.state = SlotState::kInUse;
}

void Arena::prepare_for(unsigned variant, std::uint32_t index, std::uint32_t generation,
                        bool is_replayed) const {
  VariantSlot& own = slot(variant, index);
  own.cursor.position = 0;
  own.cursor.wants_wake = 0;
  own.end_of_last_call = 0;
  own.real_tid = kUnborn;
  own.following = true;
  own.is_replayed = is_replayed;
  own.done = false;
  own.generation = generation;
}

void Arena::abandon_slot(std::uint32_t index) const {
  ring(index).abandoned = true;
  const std::uint32_t followers = run().followers.members;
  for (unsigned variant = 0; variant < geometry_.variant_count; ++variant) {
    if ((followers >> variant & 1) != 0) release_slot(variant, index);
  }
  release_slot(run().leader, index);
}

void Arena::recover_turn(Turn& turn, std::uint32_t slot) const {
  if (!turn.is_held_by(slot)) return;
  // Followers wait for each ticket in turn, so one that they will never see is drawn again.
  const RingSlot& holder = ring(slot);
  if (holder.ticket == turn.current_ticket() && holder.head.published() > holder.ticket_position) {
    turn.give_up(Successor::kAny);
  } else {
    turn.give_up_unused();
  }
}

void Arena::release_slot(unsigned variant, std::uint32_t index) const {
  slot(variant, index).real_tid = 0;
  if (variant != run().leader) {
    slot(variant, index).real_pid = 0;
    slot(variant, index).done.store(true, std::memory_order_release);
    return;
  }
  ring(index).head.close();
  run().followers.rouse();
  // The caller may be killed in that call, and then the coordinator finds the slot by this.
  slot(variant, index).real_pid = 0;
  ring(index).state.store(SlotState::kRetired, std::memory_order_release);
}

void Arena::release_threads(unsigned variant, pid_t real_pid, std::uint32_t process_slot,
                            std::uint32_t spared) const {
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    if (i == spared || slot(variant, i).real_pid != real_pid) continue;
    if (variant == run().leader) {
      slot(variant, i).forget_unpublished_call(ring(i).head);
      recover_turn(run().turn, i);
      if (i == process_slot) ring(i).head.close();
    }
    slot(variant, i).real_tid = 0;
    if (i != process_slot) release_slot(variant, i);
  }
}

void Arena::release_process(unsigned variant, pid_t real_pid, std::uint32_t process_slot) const {
  release_threads(variant, real_pid, process_slot, kMaxSlots);
  release_slot(variant, process_slot);
}

}  // namespace protocol
