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
// The number of the phase that begins with this call, or with kNoCall at the start.
std::uint8_t find_phase(std::uint64_t number);

}  // namespace variants
