#include "mvx/tap/tap.h"

#include <algorithm>
#include <bit>

namespace mvx {
namespace {

// A leader whose ring is full cuts a nap short.
constexpr ringbuf::Nanoseconds kLongestNap = 50 * ringbuf::kMillisecond;
constexpr std::size_t kRoundsBeforeIdle = 16;

}  // namespace

Tap::Tap(const SharedArena& arena, std::vector<RingReader*> readers)
    : arena_(arena),
      id_(arena.geometry().tap()),
      readers_(std::move(readers)),
      thread_([this] { run(); }) {}

Tap::~Tap() {
  is_ending_ = true;
  arena_.run().followers.rouse();
  thread_.join();
}

Tap::Hold Tap::hold() {
  ++holders_;
  Hold hold(mutex_);
  --holders_;
  read_round();
  return hold;
}

void Tap::look_at_rings() {
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::RingSlot& shared = arena_.ring(slot);
    protocol::VariantSlot& own = arena_.slot(id_, slot);
    // In this order, since the leader resets `done` while the slot is fresh.
    if (own.done || shared.state == protocol::SlotState::kFresh) continue;
    Ring& ring = rings_.try_emplace(slot, arena_, slot).first->second;
    ring.is_new = !std::exchange(ring.is_open, true);
    if (ring.is_new) {
      const std::size_t size = std::clamp<std::size_t>(
          std::bit_floor(shared.ring_size), ringbuf::kMinCapacity, protocol::kMaxRingSize);
      ring.consumer.attach(shared.head, ring.data.bytes().first(size), arena_.run().followers,
                           own.cursor);
    }
    ring.is_closed = shared.head.closed();
    ring.published = shared.head.published();
  }
}

// Returns whether there was anything.
bool Tap::read_round() {
  std::erase_if(readers_, [](const RingReader* reader) { return !reader->is_active(); });
  const auto tell = [this](auto event, const auto&... arguments) {
    for (RingReader* reader : readers_) (reader->*event)(arguments...);
  };
  if (readers_.empty()) return false;
  look_at_rings();
  tell(&RingReader::begin_round);
  bool has_read = false;
  for (auto& [slot, ring] : rings_) {
    if (!ring.is_open) continue;
    if (ring.is_new) tell(&RingReader::open, slot, arena_.ring(slot));
    for (int part = 0; part < 2; ++part) {  // Before and after the ring's end.
      const std::span frames = ring.consumer.bytes_up_to(ring.published);
      if (frames.empty()) break;
      tell(&RingReader::read, slot, frames);
      ring.consumer.advance(frames.size());
      has_read = true;
    }
    if (!ring.is_closed) continue;
    tell(&RingReader::close, slot, arena_.ring(slot));
    ring.is_open = false;
    arena_.slot(id_, slot).done = true;
  }
  tell(&RingReader::end_round);
  return has_read;
}

void Tap::run() {
  ringbuf::Audience& audience = arena_.run().followers;
  try {
    for (std::size_t empty_rounds = 0; !is_ending_;) {
      const std::uint32_t alarm = audience.alarm;
      if (holders_ == 0) {
        const Hold hold(mutex_);
        empty_rounds = read_round() ? 0 : empty_rounds + 1;
        if (readers_.empty()) break;
      }
      if (!is_ending_)
        ringbuf::futex_wait(&audience.alarm, alarm,
                            empty_rounds < kRoundsBeforeIdle ? ringbuf::kShortestNap : kLongestNap);
    }
  } catch (const std::exception& error) {
    const Hold hold(mutex_);
    readers_.clear();
    arena_.run().is_recorded = false;
    say(std::string("cannot read the leader's calls any further: ") + error.what());
  }
  audience.members &= ~(1U << id_);
}

}  // namespace mvx
