// Finding the function that has a bug: the one that crashes or hangs, or that has produced the
// bytes which differ.
//
// Those bytes are as a rule written long after they were made, and have been copied on the way. So
// the run is replayed with a watchpoint on them, and again on each place that they were copied
// from.
#pragma once

#include "mvx/triage/suspects.h"

namespace mvx::triage {

struct Origin {
  // A place that the bytes have passed through. The first is where they were made.
  struct Step {
    const char* action;
    Backtrace backtrace;
  };

  std::optional<Frame> frame;  // Of the function that has the bug.
  std::vector<Step> steps;
  // The same for the same bug, also after the program has been rebuilt or its lines have moved.
  std::string signature;
};

// Replays the suspect's run, as Runner::watch() does.
using Watcher =
    std::function<std::optional<Sighting>(unsigned variant, const protocol::Watchpoint&)>;

// It may correct the suspect's class, and add frames to its backtrace.
Origin find_origin(Suspect& suspect, const Watcher& watch);

}  // namespace mvx::triage
