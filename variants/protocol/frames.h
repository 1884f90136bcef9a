// The format of a thread's ring. All who write or read frames go through this module: the monitor,
// and in the coordinator the tracer and the feeder of a replay.
//
// Each time a leader's thread is in the monitor it writes one record, which is a run of frames:
//
//   Stores...  [View]  Entry  Input...  [Announced]  [Yield  Turn]                       a call
//       Stored...  Result  Output...  [Mirror]  Signal...  End
//   Signal...  End                                  signals that came before a call was started
//   [Point  Digests...]  Preempted  [Yield  Turn]  Signal...  End       a thread without calls
//   [Turn]  [Result]  Signal...  End                a new thread, and its tid in a pid namespace
//   [Output...]  [Turn]  End                        after a handover, which may cut a record short
//
// The handler of a special call may put more Input, Result, Output, Contents and Function frames in
// between. A follower runs the same handler, so it reads what the leader writes, in the same order.
// Fill, Access, Trap and Note may come anywhere. Notes are for the coordinator, and followers pass
// over them.
//
// Recordings store frames, so a tag or a body never changes. See behaviours.h for adding one.
#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <span>
#include <type_traits>
#include <utility>

#include "ringbuf/ring.h"
#include "variants/protocol/known_file.h"
#include "variants/protocol/record.h"
#include "variants/protocol/tools.h"
#include "variants/protocol/turn.h"

namespace protocol {

// The body of a frame that is nothing but bytes.
using Bytes = std::span<const std::byte>;

// The body of a frame with bytes that belong somewhere: at an address, an offset or a turn to
// print.
struct Chunk {
  static constexpr std::size_t kMaxSize = ringbuf::kMaxFrameSize - sizeof(std::uint64_t);

  std::uint64_t place;
  Bytes bytes;
};

template <std::uint16_t kTagValue, typename BodyType = void, std::uint16_t kNoteValue = 0>
struct FrameKind {
  using Body = BodyType;
  static constexpr std::uint16_t kTag = kTagValue;
  static constexpr std::uint16_t kNote = kNoteValue;  // Notes share a tag, and differ in this.
};

namespace frames {

using Filler = FrameKind<0>;                  // The ring's own. It says nothing.
using Entry = FrameKind<1, protocol::Entry>;  // The detail is an EntryDetail.
using Input = FrameKind<2, Bytes>;            // To compare. The detail is a PieceDetail.
using Announced = FrameKind<3>;               // Ends the input, in a run with other builds.
using Yield = FrameKind<4>;                   // The thread has given up the turn.
using Turn = FrameKind<5, Ticket>;            // It has the turn again. The detail is the Domain.
using Result = FrameKind<6, std::int64_t>;
using Output = FrameKind<7, Bytes>;    // To take over. The detail is a PieceDetail.
using Contents = FrameKind<8, Chunk>;  // Of a file, by offset. One without a body ends the file.
using Mirror = FrameKind<9, MirrorChange>;
using Signal = FrameKind<10, protocol::Signal>;
using Preempted = FrameKind<11, Preemption>;
using End = FrameKind<12>;                      // The detail is an EndDetail.
using Function = FrameKind<13, FoundFunction>;  // In the code that has just been mapped.
using Note = FrameKind<14>;                     // Any of the kinds below that have this tag.
using Stores = FrameKind<15, PageStores>;   // A handover may bring these in the midst of a record.
using View = FrameKind<16, std::uint64_t>;  // A digest of all that is mapped shared from files.
using Stored = FrameKind<17, Chunk>;        // What the kernel may have stored, by address.
using Point = FrameKind<18, ExactPoint>;
using Digests = FrameKind<19, Bytes>;  // An array of RangeDigest, in pieces.
using Fill = FrameKind<20, PageFill>;  // The detail is a FillDetail.
using Cached =
    FrameKind<21, Bytes>;  // In place of an Input or Output. The detail is a CachedDetail.
using Access = FrameKind<22, AccessChange>;
using Trap = FrameKind<23, TrapChange>;

// What a recorded program has written to mvx's stdout and stderr, numbered by Run::note_count.
using Stdout = FrameKind<Note::kTag, Chunk, 1>;
using Stderr = FrameKind<Note::kTag, Chunk, 2>;
// For the tracer. Memory belongs to the call or the return that follows it.
using TracedMemory = FrameKind<Note::kTag, Chunk, 3>;
using TracedCall = FrameKind<Note::kTag, protocol::TracedCall, 4>;
using TracedReturn = FrameKind<Note::kTag, protocol::TracedReturn, 5>;
using TracedSignal = FrameKind<Note::kTag, protocol::TracedSignal, 6>;

}  // namespace frames

struct Frame : ringbuf::Frame {
  template <typename... Kinds>
  bool is() const {
    // One test of a bit, where a chain of comparisons would take a jump.
    if constexpr (sizeof...(Kinds) > 1 && ((Kinds::kNote == 0 && Kinds::kTag < 63) && ...))
      return (((1ULL << Kinds::kTag) | ...) >> std::min<unsigned>(tag, 63) & 1) != 0;
    return ((tag == Kinds::kTag && (Kinds::kNote == 0 || detail == Kinds::kNote)) || ...);
  }

  // The same for a frame that cannot be trusted to have a whole body.
  template <typename Kind>
  bool is_whole() const {
    using Body = typename Kind::Body;
    return is<Kind>() && size >= (std::is_same_v<Body, Chunk> ? sizeof Chunk::place : sizeof(Body));
  }

  // NOLINTBEGIN(clang-analyzer-security.ArrayBound): the tag has shown that a body follows.
  template <typename Kind>
  decltype(auto) as() const {
    using Body = typename Kind::Body;
    if constexpr (std::is_same_v<Body, Bytes>) {
      return Bytes(body(), size);
    } else if constexpr (std::is_same_v<Body, Chunk>) {
      return Chunk{*reinterpret_cast<const std::uint64_t*>(body()),
                   Bytes(body(), size).subspan(sizeof Chunk::place)};
    } else {
      return *reinterpret_cast<const Body*>(body());
    }
  }
  // NOLINTEND(clang-analyzer-security.ArrayBound)

  // The header, the body and the padding, as they lie in a ring.
  Bytes footprint() const {
    return {reinterpret_cast<const std::byte*>(this), ringbuf::Producer::footprint(size)};
  }
};

// An End, for a follower's call that has no record in the ring.
inline constexpr Frame kPlainEnd{{0, frames::End::kTag, 0}};

// Calls `visit` with each whole frame in `bytes`, which are aligned as in a ring.
void for_each_frame(Bytes bytes, auto visit) {
  while (bytes.size() >= sizeof(Frame)) {
    const auto& frame = *reinterpret_cast<const Frame*>(bytes.data());
    if (frame.footprint().size() > bytes.size()) return;
    visit(frame);
    bytes = bytes.subspan(frame.footprint().size());
  }
}

// The leader's end of a ring.
class RecordWriter : private ringbuf::Producer {
 public:
  using Producer::attach;
  using Producer::erase;
  using Producer::position;
  using Producer::publish;

  template <typename Kind>
  void mark(std::uint16_t detail = 0) {
    reserve(0);
    commit(Kind::kTag, detail, 0);
  }

  template <typename Kind>
  void write(const typename Kind::Body& body, std::uint16_t detail = Kind::kNote) {
    __builtin_memcpy(reserve(sizeof body), &body, sizeof body);
    commit(Kind::kTag, detail, sizeof body);
  }

  // For a large body, which `fill(body)` puts together where it is to be.
  template <typename Kind>
  void write_in_place(auto fill, std::uint16_t detail = 0) {
    using Body = typename Kind::Body;
    fill(*reinterpret_cast<Body*>(reserve(sizeof(Body))));
    commit(Kind::kTag, detail, sizeof(Body));
  }

  // Writes a buffer as one piece, if it fits and `copy(to)` succeeds.
  template <typename Kind>
  bool write_whole(std::size_t size, auto copy, std::uint16_t detail = kLastPiece) {
    if (size > ringbuf::kMaxFrameSize || !copy(reserve(size))) [[unlikely]] {
      return false;
    }
    commit(Kind::kTag, detail, size);
    return true;
  }

  // Writes a buffer of any size. `fill(to, offset, count)` returns how many bytes it could read.
  // A piece is left out if `write_otherwise(offset, count)` says that it has seen to it.
  template <typename Kind>
  void write_pieces(std::size_t size, auto fill, auto write_otherwise) {
    for (std::size_t done = 0, detail = 0; detail == 0;) {
      const std::size_t wanted = std::min(size - done, ringbuf::kMaxFrameSize);
      if (write_otherwise(done, wanted)) {
        detail = (done += wanted) == size ? kLastPiece : 0;
        continue;
      }
      const std::size_t got = fill(reserve(wanted), done, wanted);
      done += got;
      detail = got < wanted ? kLastPiece | kFaulted : done == size ? kLastPiece : 0;
      commit(Kind::kTag, detail, got);
    }
  }

  // `fill(to)` has room for `size` bytes, and returns how many it has put there. With none, no
  // frame is written.
  template <typename Kind>
  std::size_t write_chunk(std::uint64_t place, std::size_t size, auto fill) {
    std::byte* body = reserve(sizeof place + size);
    *reinterpret_cast<std::uint64_t*>(body) = place;
    const std::size_t got = fill(body + sizeof place);
    if (got != 0) commit(Kind::kTag, Kind::kNote, sizeof place + got);
    return got;
  }
};

// A follower's end of a ring. Frames that it has taken out earlier can be put in front of the ring.
class RecordReader {
 public:
  // The next frame, or a Filler if it is not known yet. This is all that most reads need.
  const Frame& upcoming() const { return *upcoming_; }

  // The next frame in the ring, or null if none has been published.
  const Frame* peek_ring() {
    const auto* frame = static_cast<const Frame*>(ring_.peek());
    find_upcoming();
    return frame;
  }
  // The caller may move on in the ring, so the next frame is no longer known.
  ringbuf::Consumer& ring() {
    if (!is_rereading()) upcoming_ = &kUnknown;
    return ring_;
  }

  void pop(bool prefetches = false) {
    if (is_rereading()) {
      earlier_ = earlier_.subspan(upcoming_->footprint().size());
    } else {
      ring_.pop(prefetches);
    }
    find_upcoming();
  }

  // Makes `frames` come next, and returns what was left of those given before.
  Bytes reread(Bytes frames) {
    std::swap(earlier_, frames);
    find_upcoming();
    return frames;
  }
  bool is_rereading() const { return __builtin_expect(static_cast<long>(earlier_.size()), 0) != 0; }

  // The call whose record has begun in the ring and not ended, or kNoCall.
  const Entry& unfinished() const { return unfinished_; }
  void begin_record(const Entry& entry) {
    if (!is_rereading() && unfinished_.number == kNoCall.number) unfinished_ = entry;
  }
  void end_record() {
    if (!is_rereading()) unfinished_.number = kNoCall.number;
  }

 private:
  static constexpr Frame kUnknown{};

  void find_upcoming() {
    const void* frame = is_rereading() ? static_cast<const void*>(earlier_.data()) : ring_.glance();
    upcoming_ = frame != nullptr ? static_cast<const Frame*>(frame) : &kUnknown;
  }

  const Frame* upcoming_ = &kUnknown;
  Bytes earlier_;
  ringbuf::Consumer ring_;
  Entry unfinished_{SYS_clone, {}};  // A thread starts in the midst of the call that makes it.
};

}  // namespace protocol
