// In triage a crash is a finding even if all variants share it, so each sends its evidence.
//
// Many programs catch a crash only to print something, and then raise it again or exit. The
// coordinator therefore gets each step, and sees from the stack whether the last is in a handler.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct CrashHooks {
  static bool sees_every_call(const Replica&) { return settings().reports_crashes; }

  static void on(stage::Admitting&, Call& call);
  static void on(stage::TakingSignal& at, Replica& replica);
  static void on(stage::LeftHandler&, Replica& replica);
};

}  // namespace variants
