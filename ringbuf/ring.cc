#include "ringbuf/ring.h"

#include <algorithm>
#include <bit>

namespace ringbuf {
namespace {

constexpr std::uint64_t kClosed = 1;
constexpr std::uint64_t kPaused = 2;
// Fills the space at the end of the ring that the next frame does not fit in.
constexpr std::uint16_t kFillerTag = 0;

// Requests to be woken are not fenced on the side that is busy, so one can cross with the very
// event that it is about. The first sleep after a request is therefore bounded.
constexpr Nanoseconds kUnfencedSleep = 4 * kMillisecond;

// How much a producer spills before it looks at its consumers again. Any frame fits in it, and it
// is less than a wait makes room for.
constexpr std::uint64_t spill_step(std::uint64_t capacity) {
  return capacity / 3 & ~std::uint64_t{7};
}

// Calls `visit` with the index of each bit that is set.
template <typename Visit>
void for_each_member(std::uint32_t members, Visit visit) {
  members &= (1U << kMaxConsumers) - 1;
  if (members == 0) [[unlikely]] {
    return;
  }
  do {
    visit(static_cast<unsigned>(std::countr_zero(members)));
    members &= members - 1;
  } while (__builtin_expect(members, 0) != 0);
}

}  // namespace

void Head::close() {
  position.fetch_or(kClosed, std::memory_order_release);
  futex_wake(&position);
}

void Head::pause() {
  position.fetch_or(kPaused, std::memory_order_release);
  futex_wake(&position);
}

void Head::unpause() { position.fetch_and(~kPaused, std::memory_order_release); }

bool Head::paused() const { return (position.load(std::memory_order_acquire) & kPaused) != 0; }

void Audience::rouse() {
  alarm.fetch_add(1, std::memory_order_release);
  futex_wake(&alarm);
}

bool Head::closed() const { return (position.load(std::memory_order_acquire) & kClosed) != 0; }

std::uint64_t Head::published() const {
  return position.load(std::memory_order_acquire) & ~(kClosed | kPaused);
}

void Window::show(std::uint64_t position, bool is_spilled) {
  const auto lap = is_spilled ? std::optional(position & ~mask_) : std::nullopt;
  if (std::exchange(spilled_lap_, lap) != lap) storage_->show(lap);
}

void Producer::attach(Head& head, std::span<std::byte> data, Audience& audience,
                      const Cursors& cursors, Storage* storage) {
  head_ = &head;
  data_ = data.data();
  window_ = {data.size(), storage};
  position_ = head.published();
  limit_ = position_;
  audience_ = &audience;
  cursors_ = cursors;
}

void Producer::publish() {
  // Pairs with the acquire in Consumer::peek, which makes the frames visible.
  head_->position.store(position_, std::memory_order_release);
  prefetcher_.step_to(position_, limit_, [&](std::uint64_t line) {
    asm volatile("prefetchw %0" : : "m"(data_[window_.offset_of(line)]));
  });
  std::uint32_t requests = 0;
  for_each_member(audience_->members.load(std::memory_order_relaxed), [&](unsigned consumer) {
    requests |= cursors_[consumer]->wants_wake.load(std::memory_order_relaxed);
  });
  if (requests != 0) [[unlikely]] {
    wake_consumers();
  }
}

[[gnu::noinline]] void Producer::wake_consumers() {
  for_each_member(audience_->members.load(std::memory_order_relaxed), [&](unsigned consumer) {
    std::atomic<std::uint32_t>& request = cursors_[consumer]->wants_wake;
    // One that has read everything may be about to sleep without a limit, so its request stands.
    if (request.exchange(0) != 0 && position_of(consumer) == position_) request.store(1);
  });
  futex_wake(&head_->position);
}

std::uint64_t Producer::position_of(unsigned consumer) const {
  // Pairs with the release in Consumer::advance: the consumer is done with what lies before.
  return std::min(cursors_[consumer]->position.load(std::memory_order_acquire), position_);
}

std::uint64_t Producer::slowest_position() const {
  std::uint64_t slowest = position_;
  for_each_member(audience_->members.load(std::memory_order_acquire),
                  [&](unsigned consumer) { slowest = std::min(slowest, position_of(consumer)); });
  return slowest;
}

[[gnu::noinline]] void Producer::make_room(std::size_t bytes) {
  if (const std::uint64_t rest = window_.end_of_lap(position_) - position_; bytes > rest) {
    if (position_ + rest > limit_) make_room_in_lap(rest);
    commit(kFillerTag, 0, rest - sizeof(Frame));
  }
  make_room_in_lap(bytes);
}

void Producer::make_room_in_lap(std::size_t bytes) {
  const std::uint64_t capacity = window_.capacity();
  Spill& spill = head_->spill;
  // A cursor may go backwards, so after a wait this is what was waited for.
  std::uint64_t slowest = slowest_position();
  if (window_.storage() != nullptr) spill.free_up_to(slowest, false, *window_.storage());
  if (spill.is_in_use() && make_room_in_spill(slowest)) return;
  // Nothing before the last switch is in the ring.
  slowest = std::max(slowest, spill.last_switch());
  if (position_ + bytes > slowest + capacity) {
    if (window_.storage() != nullptr &&
        window_.storage()->may_spill(capacity + spill_step(capacity))) {
      spill.switch_at(position_);
      audience_->rouse();
      if (make_room_in_spill(slowest)) return;
    }
    // Two frames fit in half the ring, give or take their headers.
    slowest = std::max(position_ - capacity / 2, position_ + bytes - capacity);
    await_consumers(slowest);
  }
  window_.show(position_, false);
  limit_ = std::min(slowest + capacity, window_.end_of_lap(position_));
}

// Returns false if the consumers have caught up, and the ring itself is in use again.
bool Producer::make_room_in_spill(std::uint64_t& slowest) {
  const std::uint64_t capacity = window_.capacity();
  publish();
  if (!window_.storage()->may_spill(capacity + spill_step(capacity))) {
    slowest = std::min(slowest + capacity / 2, position_);
    await_consumers(slowest);
  }
  if (slowest >= head_->spill.last_switch() && position_ - slowest <= capacity / 2) {
    head_->spill.switch_at(position_);
    return false;
  }
  window_.show(position_, true);
  limit_ = std::min(position_ + spill_step(capacity), window_.end_of_lap(position_));
  return true;
}

void Hold::charge(std::uint32_t consumers) {
  // Each step is short, so a long one means that the producer itself has been stopped.
  constexpr Nanoseconds kLongestStep = 100 * kMillisecond;
  const Nanoseconds now = monotonic_now();
  const Nanoseconds step = std::min(now - std::exchange(last_, now), kLongestStep);
  for_each_member(consumers, [&](unsigned consumer) {
    audience_.waited_for[consumer].fetch_add(step, std::memory_order_relaxed);
  });
  // Several producers may be waiting at once.
  const Nanoseconds uncounted = now - audience_.held_until.exchange(now, std::memory_order_relaxed);
  audience_.held.fetch_add(std::clamp<Nanoseconds>(uncounted, 0, step), std::memory_order_relaxed);
  if ((total_ += step) < audience_.longest_hold) return;
  // In this order, so that nobody believes what they make of the frames that are overwritten next.
  audience_.evicted |= consumers & audience_.evictable;
  audience_.members &= ~(consumers & audience_.evictable);
}

void Producer::erase() {
  if (data_ == nullptr) return;
  await_consumers(position_);
  if (head_->spill.is_in_use()) head_->spill.switch_at(position_);
  if (window_.storage() != nullptr) head_->spill.free_up_to(position_, false, *window_.storage());
  window_.show(position_, false);
  limit_ = position_;
  std::fill_n(data_, std::min(position_, window_.capacity()), std::byte{});
}

void Producer::await_consumers(std::uint64_t needed) {
  head_->wanted.store(needed, std::memory_order_relaxed);
  head_->position.store(position_, std::memory_order_release);
  futex_wake(&head_->position);
  audience_->rouse();
  for (Hold hold(*audience_);;) {
    std::uint32_t behind = 0;
    std::uint32_t rung = 0;
    const Cursor* awaited = nullptr;
    for_each_member(audience_->members.load(std::memory_order_acquire), [&](unsigned consumer) {
      const std::uint32_t doorbell = cursors_[consumer]->doorbell.load(std::memory_order_acquire);
      if (position_of(consumer) >= needed) return;
      behind |= 1U << consumer;
      awaited = cursors_[consumer];
      rung = doorbell;
    });
    if (awaited == nullptr) return;
    futex_wait(&awaited->doorbell, rung, kUnfencedSleep);
    hold.charge(behind);
  }
}

void Consumer::attach(const Head& head, std::span<const std::byte> data, const Audience& audience,
                      Cursor& cursor, Storage* storage) {
  *this = {};
  head_ = &head;
  data_ = data.data();
  window_ = {data.size(), storage};
  audience_ = &audience;
  cursor_ = &cursor;
  position_ = published_ = cursor.position.load(std::memory_order_relaxed);
}

bool Consumer::look_for_frames() {
  published_ = head_->published();
  if (position_ == published_) return false;
  if (head_->spill.has_been_used()) [[unlikely]] {
    follow_spill();
  }
  return true;
}

[[gnu::noinline]] void Consumer::follow_spill() {
  const auto [is_spilled, end] = head_->spill.stretch_at(position_);
  window_.show(position_, is_spilled);
  published_ = std::min({published_, end, is_spilled ? window_.end_of_lap(position_) : end});
}

const Frame* Consumer::peek() {
  while (position_ != published_ || look_for_frames()) {
    if (frame_at_cursor().tag != kFillerTag) return &frame_at_cursor();
    pop();
  }
  return nullptr;
}

std::span<const std::byte> Consumer::bytes_up_to(std::uint64_t position) {
  if (position <= position_ || (position_ == published_ && !look_for_frames())) return {};
  return {data_ + window_.offset_of(position_),
          std::min({position, published_, window_.end_of_lap(position_)}) - position_};
}

void Consumer::pop(bool prefetches) {
  advance(Producer::footprint(frame_at_cursor().size), prefetches);
}

void Consumer::advance(std::size_t bytes, bool prefetches) {
  position_ += bytes;
  cursor_->position.store(position_, std::memory_order_release);
  if (prefetches) {
    prefetcher_.step_to(position_, published_, [&](std::uint64_t line) {
      asm volatile("prefetcht0 %0" : : "m"(data_[window_.offset_of(line)]));
    });
  }
  const std::uint64_t wanted = head_->wanted.load(std::memory_order_relaxed);
  if (wanted != answered_ && position_ >= wanted) [[unlikely]] {
    answered_ = wanted;
    cursor_->doorbell.fetch_add(1, std::memory_order_release);
    futex_wake(&cursor_->doorbell);
  }
}

// Aims at a quarter of the ring for each nap. More would leave the producer too little room while
// the consumer waits for a core.
void Consumer::take_nap(Nanoseconds nap, std::uint32_t alarm) {
  constexpr unsigned kMostHalvings = 2;
  futex_wait(&audience_->alarm, alarm, nap >> nap_halvings_);
  const std::uint64_t brought = head_->published() - position_;
  if (brought > window_.capacity() / 3 && nap_halvings_ < kMostHalvings) ++nap_halvings_;
  if (brought < window_.capacity() / 8 && nap_halvings_ > 0) --nap_halvings_;
}

const Frame* Consumer::wait_slowly(Nanoseconds nap) {
  for (bool napped = false;; napped = true) {
    const std::uint32_t alarm = audience_->alarm.load(std::memory_order_acquire);
    const bool at_rest = head_->closed() || head_->paused();
    if (const Frame* frame = peek()) return frame;
    if (at_rest) return nullptr;
    if (napped) {
      const Nanoseconds limit = cursor_->wants_wake.exchange(1) != 0 ? kForever : kUnfencedSleep;
      futex_wait(&head_->position, static_cast<std::uint32_t>(position_), limit);
    } else {
      take_nap(nap, alarm);
    }
  }
}

}  // namespace ringbuf
