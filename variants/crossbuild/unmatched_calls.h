// A cross-build follower's call for which the search has found no record.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Under `--on-divergence continue`: whether the leader makes the call too, after one of its own.
bool is_kept_back_by_extra_call(Call& call);

// Ends the call as a rule says. Without one the follower diverges, or under
// `--on-divergence continue` goes on as the rule that mvx suggests would have it.
void go_on_alone(Call& call);

}  // namespace variants
