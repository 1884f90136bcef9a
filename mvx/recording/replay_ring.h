// The coordinator's end of one slot's second ring. It repeats the leader's bytes at the positions
// that they had, so a follower can later go on in the live ring with the same cursor.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "mvx/recording/format.h"
#include "mvx/tap/ring_mapping.h"
#include "variants/protocol/arena.h"
#include "variants/protocol/frames.h"

namespace mvx::recording {

class ReplayRing {
 public:
  // A place in the life of one thread.
  struct Mark {
    // Whether all of `consumers` have come there.
    bool is_reached(const protocol::Arena& arena, std::uint32_t consumers) const;

    std::uint32_t slot;
    std::uint32_t generation;
    std::uint64_t position;
  };
  using NoteHandler = std::function<void(const protocol::Frame& note, Mark)>;

  enum class Obstacle {
    kNone,
    kFull,
    kPredecessor,  // A follower is not done with the thread that had the slot before.
    kBadFrame,
  };

  ReplayRing(const protocol::Arena& arena, int rings_file, std::uint32_t slot);

  // These queue what the recording says. Each returns false if that cannot be.
  bool open(Opening opening, std::uint64_t position = 0);
  bool add(std::string_view bytes);
  bool close(bool abandoned);

  // Passes on as much as `consumers`, a bit for each, have room for. Never blocks.
  Obstacle pump(std::uint32_t consumers, const NoteHandler& on_note);
  // Sleeps for a moment, or until the slowest has made room.
  void await_room(std::uint32_t consumers) const;

  std::size_t queued() const { return queued_; }
  // Changes whenever a consumer reads or computes.
  std::uint64_t activity(std::uint32_t consumers) const;
  // How far the slowest is behind, as a share of the ring.
  double lag(std::uint32_t consumers) const;
  bool awaits_end_of_thread(std::uint32_t consumers) const;
  // Makes the consumers stop waiting once they have read all, to park or to go on in the live ring.
  void pause() const;
  // Those that have a thread in the slot, or are to get one.
  std::uint32_t alive(std::uint32_t consumers) const;
  // Those whose thread has parked for the handover with this number.
  std::uint32_t parked(std::uint32_t consumers, std::uint32_t handover) const;
  // After a handover. The thread may be the one that acts for its process.
  void resume(bool is_representative) const;

 private:
  // One thread's time in the slot.
  struct Life {
    Opening opening;
    std::uint64_t start = 0;  // The position of its first byte.
    std::string bytes{};
    std::size_t taken = 0;
    bool has_begun = false;
    bool is_closed = false;
    bool is_abandoned = false;
  };

  protocol::RingSlot& ring() const;
  const protocol::VariantSlot* slowest(std::uint32_t consumers) const;
  bool are_done(std::uint32_t consumers) const;
  void begin(Life& life, std::uint32_t consumers);
  Obstacle copy_frames(Life& life, std::uint32_t consumers, const NoteHandler& on_note);
  void end(const Life& life, std::uint32_t consumers);

  protocol::Arena arena_;
  std::uint32_t slot_;
  RingMapping data_;
  std::deque<Life> lives_;
  std::uint32_t last_generation_ = 0;
  bool has_been_used_ = false;
  std::size_t size_ = protocol::kMaxRingSize;
  std::uint64_t position_ = 0;
  std::size_t queued_ = 0;
};

}  // namespace mvx::recording
