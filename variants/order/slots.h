// The leader hands out a slot to each new thread.
#pragma once

#include <optional>

#include "variants/state/replica.h"

namespace variants {

// Waits if the followers are too far behind with threads that have ended. Returns nothing if the
// program has as many threads as there are slots.
std::optional<std::uint32_t> allocate_slot(const Replica& parent, bool for_process);

// Waits until the followers are done with a slot whose thread has ended.
void wait_until_unused(std::uint32_t slot);

}  // namespace variants
