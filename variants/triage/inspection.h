// Finding the function in which a leader's thread hangs.
//
// The coordinator signals the thread, which sends its evidence. That shows where it happens to be,
// which may be any function that its loop calls. So the coordinator names a return address on the
// stack and signals it again, and the thread replaces that address with one that faults. If the
// function ever returns, the thread sends its evidence from the caller. The first function that
// does not return holds the loop.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

struct InspectionHooks {
  static bool sees_every_call(const Replica& replica) {
    return settings().reports_crashes && replica.leads();
  }

  static void on(stage::Event& at, Replica& replica);
};

}  // namespace variants
