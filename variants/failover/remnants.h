// What the kernel was keeping for the old leader's process until it should ask: its pending
// signals, and its children that have ended. They go by way of the coordinator.
#pragma once

#include "variants/replica.h"

namespace variants {

// For each of the old leader's threads, in kAbdicate.
void leave_remnants(Replica& replica);
// For each of the heir's processes, in kSettle, once it hears signals.
void take_remnants(Replica& replica);

}  // namespace variants
