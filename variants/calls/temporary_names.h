// glibc's mkstemp and its relatives pick a name from the clock mixed with a stack address, and now
// and then find that value unfair and draw another with getrandom. So under disjoint layouts the
// variants choose different names, after a different number of draws.
//
// In the few calls after a thread has read the monotonic clock, a follower may therefore make or
// skip such draws, and takes over the leader's name for something that is to be created.
#pragma once

#include <span>

#include "variants/call.h"

namespace variants {

// Before each call. Returns true if a follower has made a draw of its own, which ends the call.
bool align_name_draws(Call& call);
// What that does for a call which neither draws nor creates.
void count_towards_name(Replica& replica, std::uint64_t number,
                        const syscalls::Arguments& arguments);

// `leaders` is a string of the same length as the follower's `own`, but differs. Returns true if
// it has replaced that.
bool adopt_temporary_name(Call& call, int argument, std::span<const std::byte> leaders,
                          Address own);

}  // namespace variants
