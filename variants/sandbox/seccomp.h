// A program's own use of seccomp.
//
// The leader runs the thread's filters on each call as the program has made it, since the monitor
// answers some calls itself and changes others. It marks the record of a forbidden call, so
// followers take the outcome from there. The kernel has the filters too, for code that gets around
// the monitor.
#pragma once

#include "variants/call.h"

namespace variants {

// seccomp(2), and prctl's PR_SET_SECCOMP.
long handle_seccomp(Call& call);

// For the leader, before a call of a thread with filters is announced.
void apply_filters(Call& call);

inline bool is_forbidden(const Call& call) {
  return ((call.detail | call.leaders_detail) & protocol::kForbidden) != 0;
}

// In all variants, in place of the handler of such a call.
long carry_out_verdict(Call& call);

// The real call of a thread whose kernel has filters.
long make_filtered_call(const Call& call, std::uint32_t number,
                        const syscalls::Arguments& arguments);

}  // namespace variants
