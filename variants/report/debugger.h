// `mvx replay --gdb`. A debugger could make no sense of a thread that is inside the monitor. So the
// thread steps back over its instruction and waits. The debugger sets a breakpoint there and then
// lets it go, and finds it in the program's own code.
#pragma once

#include "variants/engine/stages.h"
#include "variants/report/divergence.h"

namespace variants {

struct DebuggerHooks {
  static bool sees_every_call(const Replica&) {
    return settings().breakpoint.kind != protocol::Breakpoint::Kind::kNone;
  }

  static void on(stage::Event& at, Replica& replica);
  static void on(stage::Reported&, Replica& replica);
  static void on(stage::TakingSignal& at, Replica& replica);
  static void on(stage::Admitting&, Call& call);
};

}  // namespace variants
