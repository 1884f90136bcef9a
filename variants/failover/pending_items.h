// What the kernel was keeping for the old leader's process until it should ask: its pending
// signals, its children that have ended, and what to undo at its end. They go by way of the
// coordinator.
#pragma once

#include "variants/state/replica.h"

namespace variants {

// For each of the old leader's threads, in kStepDown.
void leave_pending_items(Replica& replica);
// And for each of its processes.
void leave_adjustments(const Replica& replica);
// For each of the successor's processes, in kFinish, once it hears signals.
void take_pending_items(Replica& replica);

// For a demoted leader. A follower's children leave no zombies, but one may have gone on and ended
// before its parent had taken up that role.
void reap_early_leavers();

}  // namespace variants
