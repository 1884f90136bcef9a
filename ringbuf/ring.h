// A broadcast ring in shared memory: one producer, and consumers that each see every frame.
//
// A frame is a small header and a contiguous body. A payload of any size is a run of frames, which
// streams through the ring as the consumers make room.
//
// While data flows neither side takes a lock, fences or makes a system call. A consumer that runs
// dry naps, and asks to be woken only if the nap brought nothing. A producer that finds the ring
// full goes on in the spill (spill.h). If it may not, it sleeps until half of the ring is free.
//
// A consumer writes nothing but its Cursor, and the producer does not trust that: whatever is in
// it, the worst outcome is a wait, which is charged to that consumer and ends when it is removed
// from the Audience.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "ringbuf/futex.h"
#include "ringbuf/spill.h"

namespace ringbuf {

inline constexpr std::size_t kCacheLine = 64;
inline constexpr unsigned kMaxConsumers = 17;
inline constexpr std::size_t kMaxFrameSize = 16 * 1024;
inline constexpr std::size_t kMinCapacity = 4 * kMaxFrameSize;

// Each nap ends by taking a core from someone. It is less only where the ring fills fast.
inline constexpr Nanoseconds kNap = 2 * kMillisecond;

struct Frame {
  std::uint32_t size;
  std::uint16_t tag;  // 0 is the ring's own.
  std::uint16_t detail;

  const std::byte* body() const { return reinterpret_cast<const std::byte*>(this + 1); }
};

// Written by the producer.
struct Head {
  // Positions count bytes and are multiples of 8. The low bits say that the ring is closed or
  // paused, so that either changes the word on which consumers sleep.
  alignas(kCacheLine) std::atomic<std::uint64_t> position;
  Spill spill;
  // The position that a waiting producer needs consumers to reach.
  alignas(kCacheLine) std::atomic<std::uint64_t> wanted;

  // May be called by a third party once the producer is dead. It does not end a nap.
  void close();
  bool closed() const;
  // While the producer stands still, a third party can make waiting consumers return.
  void pause();
  void unpause();
  bool paused() const;
  std::uint64_t published() const;
  std::uint64_t spilled() const { return spill.size(published()); }
};

// Written by one consumer. The producer looks at the first line only when the ring seems full.
struct Cursor {
  alignas(kCacheLine) std::atomic<std::uint64_t> position;
  std::atomic<std::uint32_t> doorbell;
  alignas(kCacheLine) std::atomic<std::uint32_t> wants_wake;
};

// Who reads. Any number of rings may share one.
struct Audience {
  alignas(kCacheLine) std::atomic<std::uint32_t> members;  // A bit for each consumer.
  alignas(kCacheLine) std::array<std::atomic<Nanoseconds>, kMaxConsumers> waited_for;
  // For how long any producer has waited, and until when that has been counted.
  std::atomic<Nanoseconds> held;
  std::atomic<Nanoseconds> held_until;
  // A producer removes one of these from the members if a single wait for it takes `longest_hold`.
  std::uint32_t evictable;
  Nanoseconds longest_hold;
  std::atomic<std::uint32_t> evicted;
  alignas(kCacheLine) std::atomic<std::uint32_t> alarm;  // Consumers nap on this.

  // Cuts all naps short. One consumer's progress may depend on another's.
  void rouse();
};

// One wait of a producer's.
class Hold {
 public:
  explicit Hold(Audience& audience) : audience_(audience), last_(monotonic_now()) {}

  // Charges the time since the last call to the consumers that it is still waiting for.
  void charge(std::uint32_t consumers);

 private:
  Audience& audience_;
  Nanoseconds last_;
  Nanoseconds total_ = 0;
};

// A line of the ring was last used on another core, and fetching it takes longer than a call. This
// asks for each line once, and about two steps before it is needed.
class Prefetcher {
 public:
  // Calls `fetch(position)` for the lines that are due now, short of `limit`.
  template <typename Fetch>
  void step_to(std::uint64_t position, std::uint64_t limit, Fetch fetch) {
    const std::uint64_t step = std::min(position - std::exchange(last_, position), kMaxFrameSize);
    const std::uint64_t end = std::min(position + 2 * step + kLeastDistance, limit);
    std::uint64_t line = std::max(next_, position + kCacheLine);
    for (; line < end; line += kCacheLine) fetch(line);
    next_ = line;
  }

 private:
  static constexpr std::uint64_t kLeastDistance = 8 * kCacheLine;

  std::uint64_t last_ = 0;
  std::uint64_t next_ = 0;
};

// The memory through which a side sees its ring.
class Window {
 public:
  Window() = default;
  // `size` is a power of two, and at least kMinCapacity. Without a storage there is no spill.
  Window(std::size_t size, Storage* storage) : mask_(size - 1), storage_(storage) {}

  std::uint64_t capacity() const { return mask_ + 1; }
  std::uint64_t offset_of(std::uint64_t position) const { return position & mask_; }
  std::uint64_t end_of_lap(std::uint64_t position) const { return (position | mask_) + 1; }
  Storage* storage() const { return storage_; }
  // Makes sure that the window shows the memory for `position`.
  void show(std::uint64_t position, bool is_spilled);

 private:
  std::uint64_t mask_ = 0;
  Storage* storage_ = nullptr;
  std::optional<std::uint64_t> spilled_lap_;
};

class Producer {
 public:
  using Cursors = std::array<Cursor*, kMaxConsumers>;

  // `data` is the window, and shows the ring itself. Carries on from the head.
  void attach(Head& head, std::span<std::byte> data, Audience& audience, const Cursors& cursors,
              Storage* storage = nullptr);

  // Returns room for a body of up to `size` <= kMaxFrameSize bytes, waiting for it if need be.
  std::byte* reserve(std::size_t size) {
    if (position_ + footprint(size) > limit_) [[unlikely]] {
      make_room(footprint(size));
    }
    return data_ + window_.offset_of(position_) + sizeof(Frame);
  }

  // Ends the reserved frame. Consumers see it after the next publish().
  void commit(std::uint16_t tag, std::uint16_t detail, std::size_t size) {
    *reinterpret_cast<Frame*>(data_ + window_.offset_of(position_)) = {
        static_cast<std::uint32_t>(size), tag, detail};
    position_ += footprint(size);
  }

  void publish();
  // Waits until the consumers have read all, and then overwrites it with zeroes.
  void erase();

  std::uint64_t position() const { return position_; }

  static constexpr std::size_t footprint(std::size_t size) {
    return sizeof(Frame) + ((size + 7) & ~std::size_t{7});
  }

 private:
  void wake_consumers();
  void make_room(std::size_t bytes);
  void make_room_in_lap(std::size_t bytes);
  bool make_room_in_spill(std::uint64_t& slowest);
  void await_consumers(std::uint64_t needed);
  std::uint64_t position_of(unsigned consumer) const;
  std::uint64_t slowest_position() const;

  Head* head_ = nullptr;
  std::byte* data_ = nullptr;
  Window window_;
  std::uint64_t position_ = 0;
  std::uint64_t limit_ = 0;  // Room up to here is free and does not wrap.
  Prefetcher prefetcher_;
  Audience* audience_ = nullptr;
  Cursors cursors_{};
};

class Consumer {
 public:
  // Carries on from the cursor.
  void attach(const Head& head, std::span<const std::byte> data, const Audience& audience,
              Cursor& cursor, Storage* storage = nullptr);

  // The next frame if one is published, else null.
  const Frame* peek();
  // The same, if that is known without asking the producer. It may be a filler.
  const Frame* glance() const { return position_ == published_ ? nullptr : &frame_at_cursor(); }
  // Waits for the next frame. Null means that the ring is drained, and closed or was paused.
  const Frame* wait(Nanoseconds nap = kNap) {
    const Frame* frame = peek();
    return frame != nullptr ? frame : wait_slowly(nap);
  }
  // Gives the frame that peek() or wait() returned back to the producer.
  // Prefetching once for several small frames is enough.
  void pop(bool prefetches = true);

  // For a reader that takes whole runs of frames, fillers included: the bytes from the cursor up to
  // `position`, or as far as they are contiguous. advance() gives them back.
  std::span<const std::byte> bytes_up_to(std::uint64_t position);
  void advance(std::size_t bytes, bool prefetches = true);

  bool finished() { return head_->closed() && peek() == nullptr; }

 private:
  const Frame& frame_at_cursor() const {
    return *reinterpret_cast<const Frame*>(data_ + window_.offset_of(position_));
  }
  bool look_for_frames();
  void follow_spill();
  const Frame* wait_slowly(Nanoseconds nap);
  void take_nap(Nanoseconds nap, std::uint32_t alarm);

  const Head* head_ = nullptr;
  const std::byte* data_ = nullptr;
  Window window_;
  std::uint64_t position_ = 0;
  std::uint64_t published_ = 0;  // Up to here there are frames, and the window shows them.
  std::uint64_t answered_ = 0;   // The last Head::wanted that we rang the doorbell for.
  Prefetcher prefetcher_;
  unsigned nap_halvings_ = 0;
  const Audience* audience_ = nullptr;
  Cursor* cursor_ = nullptr;
};

}  // namespace ringbuf
