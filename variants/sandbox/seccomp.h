// A program's own use of seccomp.
//
// The leader runs the thread's filters on each call as the program has made it, since the monitor
// answers some calls itself and changes others. It marks the record of a forbidden call, so
// followers take the outcome from there. The kernel has the filters too, for code that gets around
// the monitor.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// For the leader, before a call of a thread with filters is announced.
void apply_filters(Call& call);

// In all variants, in place of the handler of such a call.
long carry_out_verdict(Call& call);

// The real call of a thread whose kernel has filters.
long make_filtered_call(const Call& call, std::uint32_t number, const Arguments& arguments);

}  // namespace variants
