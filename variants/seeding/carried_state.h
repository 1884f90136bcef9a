// The monitor's own state in an image: all that a follower would have by now if it had followed
// from the start. What only a leader keeps, and what is only a cache, is left out.
#pragma once

#include "variants/state/buffer.h"
#include "variants/state/replica.h"

namespace variants {

// In both directions. `replica` is any of the process's threads.
void carry_process(Carrier& carrier, Replica& replica);

void save_threads(Carrier& carrier, const Replica& replica);
// Makes a Replica for each but the first, and starts none. Each gets a parked_state().
void restore_threads(Carrier& carrier, Replica& first);
Buffer& memory_of_parked_state(const Replica& replica);

}  // namespace variants
