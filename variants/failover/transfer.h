// What passes from a process of the old leader's to its counterpart in the successor. One thread
// acts for each process, while the others are parked. protocol/handover.h has the phases.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// kTransfer. If this fails the process ends, and the old leader goes on.
void take_over_process(Replica& replica);
// kStepDown.
void step_down(Replica& replica);
// kFinish.
void finish_takeover(const Replica& replica);

// The first record after a handover, in all variants. The new leader says which data it has given
// the kernel in place of the old one's.
void exchange_cookies(Call& call);

}  // namespace variants
