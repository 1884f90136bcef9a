// The handlers of the calls that need more than their row in the table.
//
// A row names its handler, as in `special("mmap", ...)`, and any file of the monitor defines it:
//
//   template <>
//   long handle<"mmap">(Call& call) { ... }
//
// It gets an announced call, runs in every variant, and returns the result for the program. A row
// whose handler is missing fails to link. The handler of a row with kFrequent is a template in a
// header instead, as in calls/frequent.h, so that it becomes part of the fast path.
#pragma once

#include "variants/engine/call.h"

namespace variants {

template <syscalls::Handler kName, AnyCall C>
long handle(C& call);

// Runs the one that the call's row names. It is defined where the features are composed.
template <AnyCall C>
long run_handler(C& call);

}  // namespace variants
