// The leader hands out a slot to each new thread.
#pragma once

#include <cstdint>
#include <optional>

namespace variants {

// Waits if the followers are too far behind with threads that have ended. Returns nothing if the
// program has as many threads as there are slots.
std::optional<std::uint32_t> allocate_slot(bool for_process);

}  // namespace variants
