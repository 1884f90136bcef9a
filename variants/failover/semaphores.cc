#include "variants/failover/semaphores.h"

#include <sys/sem.h>

#include <algorithm>
#include <array>
#include <span>

namespace variants {
namespace {

using Adjustment = protocol::PendingItem::Adjustment;

// The kernel keeps an amount between this and its negation less one.
constexpr int kLargestAmount = 32767;

// Operations that change the amount by `change` and leave the value as it is. They are made as one.
class Transfer {
 public:
  Transfer(int set, std::uint16_t number, int change) : set_(set), number_(number) {
    constexpr int kStep = kLargestAmount / 2;
    // The value has to stay within its range on the way.
    const short sign = sys(SYS_semctl, set, number, GETVAL) <= kStep ? 1 : -1;
    for (int rest = __builtin_abs(change); rest > 0; rest -= kStep) {
      const auto step = static_cast<short>(sign * std::min(rest, kStep));
      // SEM_UNDO takes the operation off the amount.
      const bool first_is_undone = (step < 0) == (change > 0);
      add(step, first_is_undone ? SEM_UNDO : 0);
      add(static_cast<short>(-step), first_is_undone ? 0 : SEM_UNDO);
    }
  }

  long make() const { return sys(SYS_semop, set_, operations_.data(), count_); }

  // Ends it with operations that cannot all succeed, so that none takes effect.
  long try_out() {
    for (const short operation : {0, 1, 0}) add(operation, 0);
    return make();
  }

 private:
  void add(short operation, short flags) {
    operations_[count_++] = {number_, operation, static_cast<short>(flags | IPC_NOWAIT)};
  }

  int set_;
  std::uint16_t number_;
  std::array<sembuf, 16> operations_{};
  std::size_t count_ = 0;
};

// No call reads the amount, and SETVAL in any process clears it. But a change that would take it
// out of its range fails with ERANGE, so it can be searched for.
int find_amount(int set, std::uint16_t number) {
  int lowest = -kLargestAmount - 1;
  int highest = kLargestAmount;
  while (lowest < highest) {
    const int guess = lowest + (highest - lowest + 1) / 2;
    const bool is_at_least = Transfer(set, number, kLargestAmount + 1 - guess).try_out() == -ERANGE;
    is_at_least ? lowest = guess : highest = guess - 1;
  }
  return lowest;
}

std::span<SemaphoreUse> uses_of(const Replica& replica) {
  TrackedState& state = tracked_state(replica);
  return std::span(state.semaphores).first(state.semaphore_count);
}

}  // namespace

bool note_semaphore_use(const Call& call) {
  TrackedState& state = tracked_state(call.replica);
  const int set = call.integer(0);
  if (call.description.index_of(Meaning::kOperationName)) {
    for (SemaphoreUse& use : uses_of(call.replica)) {
      if (use.set == set && (call.integer(2) != SETVAL || use.number == call.integer(1)))
        use.balance = 0;
    }
    return true;
  }
  for (std::size_t i = 0; i < call.amount(2); ++i) {
    const auto operation = load<sembuf>(call.arguments[1] + i * sizeof(sembuf)).value_or(sembuf{});
    if ((operation.sem_flg & SEM_UNDO) == 0) continue;
    const std::span uses = uses_of(call.replica);
    auto use = std::ranges::find_if(uses, [&](const SemaphoreUse& other) {
      return other.set == set && other.number == operation.sem_num;
    });
    if (use == uses.end() && uses.size() == state.semaphores.size()) {
      use = std::ranges::find(uses, 0, &SemaphoreUse::balance);
      if (use == uses.end()) return false;
    }
    SemaphoreUse& place = use != uses.end() ? *use : state.semaphores[state.semaphore_count++];
    place = {set, operation.sem_num, place.balance + operation.sem_op};
  }
  return true;
}

bool has_anything_to_undo(const Replica& replica) {
  return std::ranges::any_of(uses_of(replica),
                             [](const SemaphoreUse& use) { return use.balance != 0; });
}

std::optional<Adjustment> give_up_adjustment(const SemaphoreUse& use) {
  if (failed(sys(SYS_semctl, use.set, use.number, GETVAL))) return std::nullopt;
  const int amount = find_amount(use.set, use.number);
  if (amount == 0 || failed(Transfer(use.set, use.number, -amount).make())) return std::nullopt;
  return Adjustment{use.set, use.number, amount};
}

void take_adjustment(Adjustment adjustment) {
  if (__builtin_abs(adjustment.amount) <= kLargestAmount + 1)
    Transfer(adjustment.set, adjustment.number, adjustment.amount).make();
}

}  // namespace variants
