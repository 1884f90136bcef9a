// `mvx replay`: a thread that feeds a whole recording to the followers, and prints its output.
#pragma once

#include <atomic>
#include <filesystem>

#include "mvx/base/worker.h"
#include "mvx/recording/feeder.h"
#include "mvx/replay/transcript.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx::recording {

// The registers and stack that the leader's thread in `slot` recorded while it was held at that
// call. The descriptor is invalid if the recording has none.
Descriptor find_evidence(const std::filesystem::path& path, std::uint32_t slot,
                         std::uint64_t progress);

class Playback {
 public:
  Playback(Supervisor& supervisor, Reader reader, const std::optional<Checkpoint>& checkpoint);

  // Whether the feeder has done all that it can until the followers make progress.
  bool awaits_followers() const { return awaits_followers_; }
  // The file has ended before the program did, so the followers will not end by themselves.
  bool is_incomplete() const { return is_incomplete_; }

  // How often a follower has taken over from a recorded leader that crashed or was killed.
  unsigned takeovers() const { return takeovers_; }

  // Whether a follower has come to a place where another build has been made the leader.
  bool follows_other_build() const { return follows_other_build_; }

  // Null until all has been fed.
  const Feeder* result() const { return worker_.is_busy() ? nullptr : &feeder_; }
  // Once there is a result: why some of the output could not be printed, or 0.
  int print_error() const { return transcript_.error(); }

 private:
  Feeder::Handlers handlers(FileStore& files);
  void run();

  const SharedArena& arena_;
  std::uint64_t file_size_;  // 0 for a pipe.
  ProgressBar bar_{"replaying"};
  Transcript transcript_{arena_, bar_};
  Feeder feeder_;
  std::atomic<bool> awaits_followers_ = false;
  std::atomic<bool> is_incomplete_ = false;
  std::atomic<unsigned> takeovers_ = 0;
  std::atomic<bool> follows_other_build_ = false;
  Worker worker_;  // It comes last, so that its thread ends before the rest is destroyed.
};

}  // namespace mvx::recording
