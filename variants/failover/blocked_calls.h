// A handover interrupts the leader's blocked calls, and the program must not notice. So a thread
// parks in the midst of its call, and whoever leads afterwards goes on with what is left of the
// call's timeout and of its buffer. The progress is in the thread's RingSlot, where a successor
// finds it even if the leader has been killed.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// The real call, for a leader that may have a successor. It returns as make_real_call() does,
// except that only a signal for the program or a nudge cuts it short.
long make_resumable_call(Call& call, bool is_nudged);

}  // namespace variants
