// The order of threads in a domain.
//
// In the leader one thread of a domain runs program code at a time: the one that holds the Turn.
// Each time a thread takes it, it draws a ticket and publishes that. In a follower, TicketOrder
// lets the threads run in the order of those tickets.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "ringbuf/ring.h"

namespace protocol {

using Ticket = std::uint64_t;

// Who gets the turn next. But for the first, it is a thread that has been waiting, even if the one
// that gives it up asks again first.
enum class Successor : std::uint8_t { kAny, kMostUrgent, kLongestWaiting };

class Turn {
 public:
  // `holder` is a slot number. Returns the ticket, and adds the time that it has taken to `waited`.
  // One that `has_computed` for long lets those that come from a call go first, so that they do not
  // wait for a whole slice of each such thread.
  Ticket take(std::uint32_t holder, bool has_computed, ringbuf::Nanoseconds& waited);

  void give_up(Successor successor);
  // For a holder that has not published its ticket.
  void give_up_unused() { release(Successor::kAny); }

  // These two are for the holder.
  bool may_have_waiters() const { return (word_.load(std::memory_order_relaxed) & kSleepers) != 0; }
  bool has_waiters() const;

  // These two are for cleaning up after a holder that died.
  bool is_held_by(std::uint32_t holder) const { return (word_.load() & kHolder) == holder + 1; }
  Ticket current_ticket() const { return next_ticket_; }

 private:
  static constexpr std::uint32_t kHolder = 0x00ffffff;  // Its slot plus one.
  static constexpr std::uint32_t kSleepers = 1U << 31;
  static constexpr std::uint32_t kReserved = 1U << 30;  // Free, but only for a thread that slept.

  void release(Successor successor);

  alignas(ringbuf::kCacheLine) std::atomic<std::uint32_t> word_ = 0;
  Ticket next_ticket_ = 0;
};

class TicketOrder {
 public:
  static constexpr std::size_t kBells = 512;

  void await(Ticket ticket);
  void finish(Ticket ticket);

  // These are for a follower of another build, whose threads may need each other in another order.
  Ticket next() const { return next_; }
  bool has_sleepers() const;
  // Any thread may call this, also for a ticket that is not its own or has been passed.
  void pass(Ticket ticket);

 private:
  // Tickets that are kBells apart share a bell, and have different bits of its futex.
  struct Bell {
    std::atomic<std::uint32_t> sleepers = 0;
    // A count, since another sleeper could set a flag again before this one has seen it cleared.
    std::atomic<std::uint32_t> rings = 0;
  };

  void ring_for(Ticket ticket);
  static std::uint32_t bit_of(Ticket ticket) { return 1U << ticket / kBells % 32; }

  alignas(ringbuf::kCacheLine) std::atomic<Ticket> next_ = 0;
  std::array<Bell, kBells> bells_{};
};

}  // namespace protocol
