// Finding the code that has stored some bytes, in a replay.
//
// The follower looks at the bytes after each store near them. Whenever they have just come to have
// the value that is wanted, it keeps its registers and a copy of its stack, and it sends the last
// of those when it diverges or crashes.
//
// A debug register traps the stores where the kernel allows that, which Debian's does only for
// root. Otherwise the page is kept read-only, and each store to it is single-stepped.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/divergence.h"

namespace variants {

// These two are for the real signal handler. The second returns true.
bool is_watched_by_protection(Address address);
bool open_watched_page();

struct WatchpointHooks {
  static bool sees_every_call(const Replica&) { return settings().watchpoint.target.size != 0; }

  static void on(stage::MonitorStarted&, Replica& replica);
  static void on(stage::Event& at, Replica& replica);
  static void on(stage::Left&, Call& call);
  static void on(stage::Resuming&, Replica& replica);
  static void on(stage::Reporting&, const Call& call);
  static void on(stage::TakingSignal&, Replica& replica);
  static void on(stage::Admitting&, Call& call);
};

}  // namespace variants
