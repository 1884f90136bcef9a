#include "mvx/tap/tap.h"

#include <algorithm>
#include <bit>

#include "mvx/base/resources.h"

namespace mvx {
namespace {

// A leader whose ring is full cuts a nap short.
constexpr ringbuf::Nanoseconds kLongestNap = 50 * ringbuf::kMillisecond;

// Each nap ends by taking a core from someone, so they are as long as leaves the rings room to
// spare.
ringbuf::Nanoseconds next_nap(ringbuf::Nanoseconds last, double fullest) {
  if (fullest > 0.5) return ringbuf::kNap;
  return std::clamp(fullest > 0.2 ? last * 3 / 4 : last * 9 / 8, ringbuf::kNap, kLongestNap);
}

}  // namespace

void Tap::start() {
  if (!readers_.empty()) thread_ = start_thread([this] { run(); });
}

void Tap::stop() {
  if (!thread_.joinable()) return;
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
    // A new process gets its file after its slot, and before it writes anything.
    if (shared.head.published() == 0 && !shared.head.closed()) continue;
    Ring& ring = rings_.try_emplace(slot, arena_, slot).first->second;
    ring.is_new = !std::exchange(ring.is_open, true);
    if (ring.is_new) {
      ring.size = std::clamp<std::size_t>(std::bit_floor(shared.ring_size), ringbuf::kMinCapacity,
                                          protocol::kMaxRingSize);
      ring.consumer.attach(shared.head, ring.data.bytes().first(ring.size), arena_.run().followers,
                           own.cursor, &ring);
    }
    ring.is_closed = shared.head.closed();
    ring.published = shared.head.published();
  }
}

// Returns how full the fullest ring was.
double Tap::read_round() {
  std::erase_if(readers_, [](const RingReader* reader) { return !reader->is_active(); });
  const auto tell = [this](auto event, const auto&... arguments) {
    for (RingReader* reader : readers_) (reader->*event)(arguments...);
  };
  if (readers_.empty()) return 0;
  look_at_rings();
  tell(&RingReader::begin_round);
  double fullest = 0;
  for (auto& [slot, ring] : rings_) {
    if (ring.is_new) tell(&RingReader::open, slot, arena_.ring(slot));
    std::size_t size = 0;
    for (std::span<const std::byte> frames;
         !(frames = ring.consumer.bytes_up_to(ring.published)).empty();) {
      tell(&RingReader::read, slot, frames);
      ring.consumer.advance(frames.size());
      size += frames.size();
    }
    fullest = std::max(fullest, static_cast<double>(size) / static_cast<double>(ring.size));
    if (!ring.is_closed) continue;
    tell(&RingReader::close, slot, arena_.ring(slot));
    ring.is_open = false;
    arena_.slot(id_, slot).done = true;
  }
  // The slot's next thread may have its ring in another file.
  std::erase_if(rings_, [](const auto& entry) { return !entry.second.is_open; });
  tell(&RingReader::end_round);
  return fullest;
}

void Tap::run() {
  ringbuf::Audience& audience = arena_.run().followers;
  try {
    for (ringbuf::Nanoseconds nap = ringbuf::kNap; !is_ending_;) {
      const std::uint32_t alarm = audience.alarm;
      if (holders_ == 0) {
        const Hold hold(mutex_);
        nap = next_nap(nap, read_round());
        if (readers_.empty()) break;
      }
      if (!is_ending_) ringbuf::futex_wait(&audience.alarm, alarm, nap);
    }
  } catch (const std::exception& error) {
    const Hold hold(mutex_);
    readers_.clear();
    arena_.run().is_recorded = false;
    say("{}{}", "cannot read the leader's calls any further: ", error.what());
  }
  audience.members &= ~(1U << id_);
}

}  // namespace mvx
