#include "mvx/recording/replay_ring.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace mvx::recording {
namespace {

using ringbuf::Frame;

// A filler is as large as the frame that did not fit, at most.
constexpr std::size_t kLargestFrame = ringbuf::Producer::footprint(ringbuf::kMaxFrameSize);

template <typename Visit>
void for_each_bit(std::uint32_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<unsigned>(std::countr_zero(bits)));
}

}  // namespace

bool ReplayRing::Mark::is_reached(const protocol::Arena& arena, std::uint32_t consumers) const {
  bool is_reached = true;
  for_each_bit(consumers, [&](unsigned id) {
    const protocol::VariantSlot& thread = arena.slot(id, slot);
    is_reached &=
        thread.generation != generation || thread.done || thread.cursor.position >= position;
  });
  return is_reached;
}

ReplayRing::ReplayRing(const protocol::Arena& arena, int rings_file, std::uint32_t slot)
    : arena_(arena),
      slot_(slot),
      data_(rings_file, protocol::Geometry::ring_offset(arena.geometry().replay_ring(slot))) {}

protocol::RingSlot& ReplayRing::ring() const {
  return arena_.ring(arena_.geometry().replay_ring(slot_));
}

bool ReplayRing::open(Opening opening, std::uint64_t position) {
  // The first thread's ring is opened before the recording says so.
  if (std::exchange(last_generation_, opening.generation) == opening.generation) return true;
  if (position % sizeof(Frame) != 0 || position >> 62 != 0 ||
      !std::has_single_bit(opening.ring_size) || opening.ring_size < ringbuf::kMinCapacity ||
      opening.ring_size > protocol::kMaxRingSize || (!lives_.empty() && !lives_.back().is_closed)) {
    return false;
  }
  lives_.push_back({opening, position});
  queued_ += sizeof(Life);
  return true;
}

bool ReplayRing::add(std::string_view bytes) {
  if (lives_.empty() || lives_.back().is_closed) return false;
  Life& life = lives_.back();
  life.bytes.erase(0, std::exchange(life.taken, 0)).append(bytes);
  queued_ += bytes.size();
  return true;
}

bool ReplayRing::close(bool abandoned) {
  if (lives_.empty() || lives_.back().is_closed) return false;
  lives_.back().is_closed = true;
  lives_.back().is_abandoned = abandoned;
  return true;
}

const protocol::VariantSlot* ReplayRing::slowest(std::uint32_t consumers) const {
  const protocol::VariantSlot* found = nullptr;
  for_each_bit(consumers, [&](unsigned id) {
    const protocol::VariantSlot& thread = arena_.slot(id, slot_);
    if (!thread.done && (found == nullptr || thread.cursor.position < found->cursor.position))
      found = &thread;
  });
  return found;
}

bool ReplayRing::are_done(std::uint32_t consumers) const {
  return !has_been_used_ || slowest(consumers) == nullptr;
}

bool ReplayRing::awaits_end_of_thread(std::uint32_t consumers) const {
  return lives_.empty() && !are_done(consumers);
}

std::uint64_t ReplayRing::activity(std::uint32_t consumers) const {
  std::uint64_t sum = 0;
  for_each_bit(consumers, [&](unsigned id) {
    sum += arena_.slot(id, slot_).cursor.position + arena_.slot(id, slot_).ticks;
  });
  return sum;
}

double ReplayRing::lag(std::uint32_t consumers) const {
  const protocol::VariantSlot* thread = slowest(consumers);
  return thread == nullptr ? 0
                           : static_cast<double>(position_ - thread->cursor.position) /
                                 static_cast<double>(size_);
}

void ReplayRing::begin(Life& life, std::uint32_t consumers) {
  life.has_begun = has_been_used_ = true;
  ring().head.position = position_ = life.start;
  ring().head.wanted = 0;
  ring().ring_size = size_ = life.opening.ring_size;
  for_each_bit(consumers, [&](unsigned id) {
    arena_.prepare_for(id, slot_, life.opening.generation, true);
    arena_.slot(id, slot_).cursor.position = life.start;
    ringbuf::futex_wake(&arena_.slot(id, slot_).generation);
  });
}

ReplayRing::Obstacle ReplayRing::copy_frames(Life& life, std::uint32_t consumers,
                                             const NoteHandler& on_note) {
  const protocol::VariantSlot* thread = slowest(consumers);
  const std::uint64_t limit = thread == nullptr ? UINT64_MAX : thread->cursor.position + size_;
  for (;;) {
    const std::string_view rest = std::string_view(life.bytes).substr(life.taken);
    if (rest.size() < sizeof(Frame)) return Obstacle::kNone;
    const auto frame = value_in<Frame>(rest);
    const std::size_t footprint = ringbuf::Producer::footprint(frame.size);
    const std::size_t offset = position_ & (size_ - 1);
    if (footprint > kLargestFrame || offset + footprint > size_) return Obstacle::kBadFrame;
    if (footprint > rest.size()) return Obstacle::kNone;
    if (position_ + footprint > limit) return Obstacle::kFull;

    std::memcpy(&data_.bytes()[offset], rest.data(), footprint);
    const auto& copy = reinterpret_cast<const protocol::Frame&>(data_.bytes()[offset]);
    if (copy.is<protocol::frames::Note>() && on_note)
      on_note(copy, {slot_, life.opening.generation, position_});
    position_ += footprint;
    life.taken += footprint;
    queued_ -= footprint;
  }
}

void ReplayRing::end(const Life& life, std::uint32_t consumers) {
  ring().head.close();
  arena_.run().replayers.rouse();
  if (life.is_abandoned)
    for_each_bit(consumers, [&](unsigned id) { arena_.release_slot(id, slot_); });
  queued_ -= sizeof(Life) + life.bytes.size() - life.taken;
}

ReplayRing::Obstacle ReplayRing::pump(std::uint32_t consumers, const NoteHandler& on_note) {
  for (; !lives_.empty(); lives_.pop_front()) {
    Life& life = lives_.front();
    if (!life.has_begun && !are_done(consumers)) return Obstacle::kPredecessor;
    if (!life.has_begun) begin(life, consumers);

    const std::uint64_t before = position_;
    const Obstacle obstacle = copy_frames(life, consumers, on_note);
    if (position_ != before) {
      ring().head.position = position_;
      for_each_bit(consumers, [&](unsigned id) {
        if (arena_.slot(id, slot_).cursor.wants_wake.exchange(0) != 0)
          ringbuf::futex_wake(&ring().head.position);
      });
    }
    if (obstacle != Obstacle::kNone || !life.is_closed) return obstacle;
    end(life, consumers);
  }
  return Obstacle::kNone;
}

void ReplayRing::await_room(std::uint32_t consumers) const {
  const protocol::VariantSlot* thread = slowest(consumers);
  if (thread == nullptr) return;
  const std::uint32_t rung = thread->cursor.doorbell;
  const std::uint64_t wanted = position_ - std::min(position_, size_ / 2);
  const bool is_full = thread->cursor.position < wanted;
  ring().head.wanted = wanted;
  arena_.run().replayers.rouse();
  // A thread that ends does not wake the feeder, so this wait has to be short.
  ringbuf::futex_wait(&thread->cursor.doorbell, rung,
                      is_full ? ringbuf::kNap : 300 * ringbuf::kMicrosecond);
}

void ReplayRing::pause() const {
  if (!lives_.empty()) ring().head.pause();
}

std::uint32_t ReplayRing::alive(std::uint32_t consumers) const {
  std::uint32_t found = 0;
  for_each_bit(consumers, [&](unsigned id) {
    const protocol::VariantSlot& thread = arena_.slot(id, slot_);
    if (!thread.done && thread.real_tid != 0) found |= 1U << id;
  });
  return found;
}

std::uint32_t ReplayRing::parked(std::uint32_t consumers, std::uint32_t handover) const {
  std::uint32_t found = 0;
  for_each_bit(consumers, [&](unsigned id) {
    if (arena_.slot(id, slot_).stage == protocol::RecordedLeader::stage_of(handover))
      found |= 1U << id;
  });
  return found;
}

void ReplayRing::resume(bool is_representative) const {
  ring().representative = is_representative ? slot_ : protocol::kMaxSlots;
  ring().head.unpause();
}

}  // namespace mvx::recording
