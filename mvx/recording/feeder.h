// Feeding a recording to followers, in the leader's place.
//
// A follower's thread may wait for what another ring gets in the same round, so the feeder never
// waits for one ring while another has room. It reads the next round once all of this one has
// been passed on. Memory therefore depends on the number of threads, not on the file's length.
//
// At a handover it reads no further until all threads have come there. See
// variants/protocol/recorded_leader.h.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "mvx/base/system.h"
#include "mvx/recording/reader.h"
#include "mvx/recording/replay_ring.h"

namespace mvx::recording {

class Feeder {
 public:
  // Each may be empty.
  struct Handlers {
    std::function<void(std::uint32_t index, const protocol::KnownFile& known, Descriptor contents)>
        on_file{};
    std::function<void(protocol::FileIdentity identity, Descriptor contents)> on_symbols{};
    ReplayRing::NoteHandler on_note{};
    // Comes when a round has been read, and so after all notes of the one before.
    std::function<void(Round)> on_round{};
    // Comes when the followers have got there.
    std::function<void(const Handover&)> on_handover{};
  };

  enum class State {
    kBusy,
    kBlocked,  // The followers have to make room, or to come to a handover.
    kDry,      // All that is in the file has been passed on.
  };

  // Readies the first thread's ring, or those of the checkpoint that the reader is past.
  // `consumers` has a bit for each follower, which may be cleared.
  Feeder(const protocol::Arena& arena, int rings_file, const std::atomic<std::uint32_t>& consumers,
         Reader reader, Handlers handlers, const std::optional<Checkpoint>& checkpoint = {});
  Feeder(const Feeder&) = delete;
  Feeder& operator=(const Feeder&) = delete;
  ~Feeder();

  // Does a little work, with the blocks before `end`. Never blocks.
  State step(std::uint64_t end = UINT64_MAX);
  // After kBlocked.
  void wait() const;

  // Once nothing more is going to be read, one of these is set.
  const std::optional<End>& ending() const { return ending_; }
  const std::optional<Error>& failure() const { return failure_; }

  std::uint64_t offset() const { return reader_.offset(); }
  bool all_rings(const std::function<bool(const ReplayRing&)>& predicate) const;
  // Sends the consumers on to the live rings, once they have read these.
  void redirect() const;

 private:
  ReplayRing& ring(std::uint32_t slot);
  void start_at(const Checkpoint& checkpoint);
  bool is_over() const { return ending_ || failure_; }
  bool must_read_ahead() const;
  bool pump();
  bool read_round(std::uint64_t end);
  bool take(const Entry& entry);
  bool await_handover();
  void hand_over(const Handover& handover);

  protocol::Arena arena_;
  int rings_file_;
  const std::atomic<std::uint32_t>& consumers_;
  Reader reader_;
  Handlers handlers_;
  std::map<std::uint32_t, ReplayRing> rings_;

  // As of the last pump().
  const ReplayRing* blocked_ = nullptr;
  std::uint64_t activity_ = 0;
  std::size_t queued_ = 0;
  Clock::time_point last_progress_;

  bool is_in_round_ = false;
  std::optional<Handover> handover_;  // It has been read, and the followers have yet to get there.
  bool is_paused_ = false;            // For that.
  std::optional<End> ending_;
  std::optional<Error> failure_;
};

}  // namespace mvx::recording
