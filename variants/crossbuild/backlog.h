// The records that a follower of another build has taken out of its ring in order to look past
// them.
//
// All but the last are whole. Of the last it takes only the call and its input at first, so that if
// that is the one it wants, the rest comes straight from the ring, with the turn where the leader
// had it. Two builds that do the same are therefore replayed as exactly as two copies.
#pragma once

#include <span>
#include <string_view>

#include "variants/engine/pipeline.h"
#include "variants/state/buffer.h"

namespace variants {

struct Record {
  std::span<const std::byte> frames() const {
    return {reinterpret_cast<const std::byte*>(this + 1), size};
  }

  // Calls `visit` with the body of each frame of this kind, before the Announced frame or after it.
  enum class Part { kHead, kTail };
  template <typename Kind>
  void for_each(Part wanted, auto visit) const {
    Part part = Part::kHead;
    protocol::for_each_frame(frames(), [&](const Frame& frame) {
      if (frame.is<frames::Announced>()) part = Part::kTail;
      if (part == wanted && frame.is<Kind>()) visit(frame.as<Kind>());
    });
  }

  bool does(auto... actions) const { return description_of(entry).does(actions...); }
  bool is_held() const { return !whole && (detail & protocol::kHeld) != 0; }
  int integer(std::size_t index) const { return static_cast<int>(entry.arguments[index]); }
  // The path in an argument, if there is one.
  std::string_view path(std::size_t index) const;

  protocol::Entry entry;
  std::uint64_t sequence;
  std::size_t size;
  long result;  // Once it is whole.
  std::uint16_t detail;
  bool is_offered;  // It is a held write, and its bytes are in their Stream already.
  bool is_waived;   // Only the leader makes the call, and that has been noted as a difference.
  bool whole;
  bool taken;  // It has been matched, or dealt with otherwise.
};

class Backlog {
 public:
  // Stays good until the next tidy(), whereas a Record may move whenever the backlog grows.
  using Place = std::size_t;

  static Backlog& of(const Replica& replica);

  Record& at(Place place) const { return *reinterpret_cast<Record*>(bytes_.data() + place); }
  Place end() const { return bytes_.size(); }
  // For a whole record.
  Place after(Place place) const { return place + sizeof(Record) + at(place).size; }

  // Makes sure that there is a record at `place`, which may be the end, and waits for it if need
  // be. Returns false if signals come first.
  bool reach(Replica& replica, Place place);
  // Takes the rest of a record, but for its signals. That lets a held leader go on, and waits until
  // its call returns.
  Record& complete(Replica& replica, Place place);

  // Drops the taken records at the front.
  void tidy();
  void free() {
    bytes_.free();
    signals_are_due = false;
  }

  // Whether the ring's next frames are signals and an End.
  bool signals_are_due = false;

  // The rule of the phase in which calls may come in any order, plus one.
  std::uint8_t phase = 0;
  bool polls = false;  // The thread waits for events, so its descriptors probably do not block.

  // About the follower's current call.
  struct Attempt {
    // It is tried against several records. A divergence then jumps back to here.
    void** trial = nullptr;
    std::size_t rest = 0;  // Of the frames of the record that it agrees with, after the input.
    Place obstacle = 0;    // The record that its search has ended at.
    std::string_view leaders_path;
    protocol::Extra extra = protocol::Extra::kUnknown;
    bool is_probing = false;  // It will not take the record, so nothing is to be noted or counted.
    std::uint64_t difference = 0;  // The key under which to note the trial's divergence, if any.
    unsigned differences_in_a_row = 0;
    unsigned sleeps_alone = 0;  // In a row.
    // See batches.h.
    bool is_within_batch = false;
    std::uint64_t evened_out_at = 0;  // The sequence number of a record.
  } attempt;

 private:
  void copy(Place place, const Frame& frame);

  Buffer bytes_;
};

}  // namespace variants
