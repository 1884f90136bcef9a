// Printing what the recorded program wrote to its stdout and stderr.
#pragma once

#include <deque>
#include <string>

#include "mvx/base/progress_bar.h"
#include "mvx/recording/replay_ring.h"
#include "mvx/tap/sequencer.h"
#include "variants/protocol/record.h"

namespace mvx::recording {

class Transcript {
 public:
  Transcript(const protocol::Arena& arena, ProgressBar& bar) : arena_(arena), bar_(bar) {}

  void add(const protocol::Frame& note, ReplayRing::Mark mark);
  void end_round();
  // Prints as far as the followers have come. Returns whether that was all.
  bool print();
  // Why some of it could not be printed, or 0.
  int error() const { return error_; }

 private:
  struct Piece {
    int descriptor;
    std::string bytes;
    ReplayRing::Mark mark;
  };

  void write(int descriptor, const std::string& bytes);

  protocol::Arena arena_;
  ProgressBar& bar_;
  Sequencer<Piece> pieces_;
  std::deque<Piece> due_;
  int error_ = 0;
};

}  // namespace mvx::recording
