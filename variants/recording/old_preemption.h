// Following the pre-emptions of a recording that has no exact points.
//
// Its leader has single-stepped a thread until that was seen to wait in a loop, so the follower
// does the same. If it has not, the follower goes by processor time, as for any such pre-emption.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// For a tick or a step of a follower of the recorded build. Returns whether it has dealt with it.
bool follow_old_preemption(Replica& replica);

}  // namespace variants
