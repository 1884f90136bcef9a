// The calls of an isolated program. interpose/isolation.h has the rules.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

// For a monitor that has just joined the run.
void isolate(Thread& thread, const std::uint64_t* kernel_stack, bool is_first);

// The instruction itself, as interruptible_call() makes it.
long enter_kernel(const Call& call, std::uint32_t number, const Arguments& arguments);

// These come before any feature that looks at a call.
struct IsolationHooks {
  static bool sees_every_call(const Replica&) { return is_isolated; }

  static void on(stage::Entered&, Call& call);
  static void on(stage::Admitting&, Call& call);
  static void on(stage::Performed& at, Call& call);
  static void on(stage::Left&, Call& call);
  static void on(stage::CrossingExec& at, Replica&);
};

// This comes after the program's own filters.
struct IsolatedKernelHooks {
  static bool sees_every_call(const Replica&) { return is_isolated; }

  static void on(stage::EnteringKernel& at, Call& call) {
    at.answer(enter_kernel(call, at.number, at.arguments));
  }
};

}  // namespace variants
