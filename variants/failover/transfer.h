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

// These make up the first record after a handover, in all variants. Followers learn all from that
// record, since one that reads it from a recording has nothing else to go by.

// The new leader says which of the old one's descriptors its build does not have.
void exchange_unknown_descriptors(Call& call, bool has_led);
// It says which data it has given the kernel in place of the old one's.
void exchange_cookies(Call& call, bool has_led);

}  // namespace variants
