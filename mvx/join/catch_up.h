// `mvx join`: a thread that feeds the growing recording to one new follower, and then makes that a
// reader of the live rings.
//
// For the last step the tap is held, but not the leader. What the tap has not read, the leader does
// not overwrite. So the follower gets all up to the tap's cursors from the recording, and finds the
// rest in the live rings.
#pragma once

#include <atomic>
#include <optional>

#include "mvx/base/worker.h"
#include "mvx/recorder/recorder.h"
#include "mvx/recording/feeder.h"

namespace mvx::recording {

class CatchUp {
 public:
  CatchUp(Supervisor& supervisor, Recorder& recorder, Reader reader, unsigned variant);

  // Why it has given up, if it has.
  std::optional<std::string> failure() const { return worker_.is_busy() ? std::nullopt : failure_; }
  // All of the follower's threads read the live rings.
  bool is_complete() const;

 private:
  void run();
  bool try_to_attach();
  void prepare_newer_slots() const;

  const SharedArena& arena_;
  Tap& tap_;
  Recorder& recorder_;
  unsigned variant_;
  std::atomic<std::uint32_t> consumer_;
  Feeder feeder_;
  std::optional<std::string> failure_;
  Worker worker_;  // It comes last, so that its thread ends before the rest is destroyed.
};

}  // namespace mvx::recording
