// Finding the user's rule for a call that only one build makes.
#pragma once

#include "variants/crossbuild/backlog.h"
#include "variants/descriptors/rules.h"
#include "variants/engine/call.h"

namespace variants {

// The rule that lets the leader alone make this call. It may have to wait for the result.
const Rule* find_skip(Replica& replica, Backlog::Place place);
// The rule that lets the follower alone make it.
const Rule* find_answer(const Call& call);
// Whether the call may wait while the leader's thread sleeps. That lets other threads run, which is
// out of order if the call turns out to be the follower's alone.
inline bool may_wait_for_leader(const Call& call) { return find_answer(call) == nullptr; }
// The rule that lets the two make the same call with other arguments.
const Rule* find_pair(const Call& call, const Record& leaders);
// Null if there is no such phase, which may be because the rules have been replaced.
const Rule* phase_numbered(std::uint8_t number);
// The number of the phase that begins with this call, or with kNoCall at the start.
std::uint8_t find_phase(std::uint64_t number);

}  // namespace variants
