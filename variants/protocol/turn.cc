#include "variants/protocol/turn.h"

#include <algorithm>
#include <cerrno>

namespace protocol {
namespace {

// About as long as a server takes from one call to the next, and less than a sleep and a wake-up.
// The clock measures it, since the length of a PAUSE varies fiftyfold between processors.
constexpr ringbuf::Nanoseconds kLongestSpin = 10 * ringbuf::kMicrosecond;
// The bits that sleepers wait for.
constexpr std::uint32_t kUrgent = 1;
constexpr std::uint32_t kPatient = 2;
// In case the one thread that was woken has been killed.
constexpr ringbuf::Nanoseconds kLongestSleep = 100 * ringbuf::kMillisecond;

}  // namespace

Ticket Turn::take(std::uint32_t holder, bool has_computed, ringbuf::Nanoseconds& waited) {
  std::uint32_t free = 0;
  if (word_.compare_exchange_strong(free, holder + 1, std::memory_order_acquire)) [[likely]] {
    return next_ticket_;
  }
  bool slept = false;
  const ringbuf::Nanoseconds began = ringbuf::monotonic_now();
  for (ringbuf::Nanoseconds now = began, awake_since = began;; now = ringbuf::monotonic_now()) {
    std::uint32_t word = word_.load(std::memory_order_relaxed);
    const bool reserved_for_others = (word & kReserved) != 0 && !slept;
    if ((word & kHolder) == 0 && !reserved_for_others) {
      // A thread that slept cannot know whether others still do.
      const std::uint32_t mine = (holder + 1) | (slept ? kSleepers : word & kSleepers);
      if (!word_.compare_exchange_weak(word, mine, std::memory_order_acquire)) continue;
      waited += now - began;
      return next_ticket_;
    }
    if ((reserved_for_others || now - awake_since > kLongestSpin) &&
        word_.compare_exchange_weak(word, word | kSleepers, std::memory_order_relaxed)) {
      slept |=
          ringbuf::futex_wait_for_bits(&word_, word | kSleepers, has_computed ? kPatient : kUrgent,
                                       now + kLongestSleep) != -EAGAIN;
      awake_since = ringbuf::monotonic_now();
    }
  }
}

void Turn::give_up(Successor successor) {
  ++next_ticket_;
  release(successor);
}

void Turn::release(Successor successor) {
  const bool hand_over = successor != Successor::kAny && may_have_waiters();
  if ((word_.exchange(hand_over ? kReserved : 0, std::memory_order_release) & kSleepers) == 0)
      [[likely]] {
    return;
  }
  if (successor != Successor::kLongestWaiting && ringbuf::futex_wake_bits(&word_, kUrgent, 1) > 0)
    return;
  if (ringbuf::futex_wake(&word_, 1) > 0 || !hand_over) return;
  // Nobody was asleep after all.
  if ((word_.fetch_and(~kReserved) & kSleepers) != 0) ringbuf::futex_wake(&word_, 1);
}

// Only the kernel knows for sure. Moving a sleeper to the queue that it is in counts it, and leaves
// it in its place.
bool Turn::has_waiters() const { return may_have_waiters() && ringbuf::futex_has_sleepers(&word_); }

void TicketOrder::await(Ticket ticket) {
  if (next_.load(std::memory_order_acquire) >= ticket) return;
  Bell& bell = bells_[ticket % kBells];
  // Sequentially consistent, with the accesses in finish(): one side sees the other.
  ++bell.sleepers;
  for (std::uint32_t rings = bell.rings; next_ < ticket; rings = bell.rings)
    ringbuf::futex_wait_for_bits(&bell.rings, rings, bit_of(ticket));
  --bell.sleepers;
}

void TicketOrder::ring_for(Ticket ticket) {
  Bell& bell = bells_[ticket % kBells];
  if (bell.sleepers == 0) return;
  ++bell.rings;
  ringbuf::futex_wake_bits(&bell.rings, bit_of(ticket));
}

void TicketOrder::finish(Ticket ticket) {
  next_ = ticket + 1;
  ring_for(ticket + 1);
}

bool TicketOrder::has_sleepers() const {
  return std::ranges::any_of(bells_, [](const Bell& bell) { return bell.sleepers != 0; });
}

void TicketOrder::pass(Ticket ticket) {
  if (next_.compare_exchange_strong(ticket, ticket + 1)) ring_for(ticket + 1);
}

}  // namespace protocol
