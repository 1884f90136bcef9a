#include "variants/protocol/turn.h"

#include <cerrno>

namespace protocol {
namespace {

// About as long as a holder takes from one call to the next.
constexpr int kSpins = 40;
// In case the one thread that was woken has been killed.
constexpr ringbuf::Nanoseconds kLongestSleep = 100 * ringbuf::kMillisecond;

}  // namespace

Ticket Turn::take(std::uint32_t holder) {
  std::uint32_t free = 0;
  if (word_.compare_exchange_strong(free, holder + 1, std::memory_order_acquire)) [[likely]] {
    return next_ticket_;
  }
  bool slept = false;
  for (int spins = 0;;) {
    std::uint32_t word = word_.load(std::memory_order_relaxed);
    const bool reserved_for_others = (word & kReserved) != 0 && !slept;
    if ((word & kHolder) == 0 && !reserved_for_others) {
      // A thread that slept cannot know whether others still do.
      const std::uint32_t mine = (holder + 1) | (slept ? kSleepers : word & kSleepers);
      if (word_.compare_exchange_weak(word, mine, std::memory_order_acquire)) return next_ticket_;
    } else if (!reserved_for_others && spins++ < kSpins) {
      __builtin_ia32_pause();
    } else if (word_.compare_exchange_weak(word, word | kSleepers, std::memory_order_relaxed)) {
      slept |= ringbuf::futex_wait(&word_, word | kSleepers, kLongestSleep) != -EAGAIN;
      spins = 0;
    }
  }
}

void Turn::give_up(bool hand_over) {
  ++next_ticket_;
  release(hand_over);
}

void Turn::release(bool hand_over) {
  hand_over = hand_over && may_have_waiters();
  if ((word_.exchange(hand_over ? kReserved : 0, std::memory_order_release) & kSleepers) == 0)
      [[likely]] {
    return;
  }
  if (ringbuf::futex_wake(&word_, 1) > 0 || !hand_over) return;
  // Nobody was asleep after all.
  if ((word_.fetch_and(~kReserved) & kSleepers) != 0) ringbuf::futex_wake(&word_, 1);
}

// Only the kernel knows for sure. The thread that this wakes just goes back to sleep.
bool Turn::has_waiters() const { return may_have_waiters() && ringbuf::futex_wake(&word_, 1) > 0; }

void TicketOrder::await(Ticket ticket) {
  if (next_.load(std::memory_order_acquire) >= ticket) return;
  Bell& bell = bells_[ticket % kBells];
  // Sequentially consistent, with the accesses in finish(): one side sees the other.
  ++bell.sleepers;
  for (std::uint32_t rings = bell.rings; next_ < ticket; rings = bell.rings)
    ringbuf::futex_wait_for_bits(&bell.rings, rings, bit_of(ticket));
  --bell.sleepers;
}

void TicketOrder::finish(Ticket ticket) {
  const Ticket next = ticket + 1;
  next_ = next;
  Bell& bell = bells_[next % kBells];
  if (bell.sleepers == 0) return;
  ++bell.rings;
  ringbuf::futex_wake_bits(&bell.rings, bit_of(next));
}

}  // namespace protocol
