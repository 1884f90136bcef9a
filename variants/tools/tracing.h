// The leader's part in `mvx trace`. It notes each call with the memory that the table says it is
// about, and leaves all decoding to the coordinator.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct TracingHooks {
  static bool sees_every_call(const Replica&) { return settings().tools.tracing.is_on; }

  // The return of the program's execve, and for the first one the call as well.
  static void on(stage::ProgramStarting& at, Call& call);
  static void on(stage::Admitting&, Call& call);
  static void on(stage::TakingSignal& at, Replica& replica);
};

// These come after the plugins' hooks, so that the trace shows what the program gets.
struct TracedResultHooks {
  static bool sees_every_call(const Replica&) { return settings().tools.tracing.is_on; }

  static void on(stage::Returning& at, Call& call);
  static void on(stage::CounterRead& at, Replica& replica);
};

}  // namespace variants
