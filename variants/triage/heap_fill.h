// `--heap-fill`: a perturbed copy fills each block of its heap when it gets the block and when it
// frees it. The leader does not, so whatever depends on such bytes differs between the two.
//
// The allocator's functions are detoured, and the monitor keeps the size of each block. So nothing
// here depends on how the allocator works.
#pragma once

#include "variants/engine/stages.h"
#include "variants/quirks/detours.h"
#include "variants/report/divergence.h"

namespace variants {

// While an allocation runs, its return address is a stub's, which no unwinder gets past. This puts
// the program's own into `copy`, which holds `stack` or is the stack itself.
void reveal_return_address(const Replica& replica, Range stack, Address copy);

struct HeapFillHooks {
  static bool sees_every_call(const Replica&) { return false; }

  static void on(stage::EnteringDetour& at, Replica& replica);
  static void on(stage::LeavingDetour& at, Replica& replica);
  static void on(stage::Reporting&, const Call& call);
  static void on(stage::TakingSignal& at, Replica& replica);
};

}  // namespace variants
