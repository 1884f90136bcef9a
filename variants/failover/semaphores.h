// SEM_UNDO. The kernel keeps for each process what to add to a System V semaphore when it ends. A
// handover moves those amounts from the old leader to the successor, without changing any value.
#pragma once

#include <optional>

#include "variants/engine/call.h"
#include "variants/failover/tracked_state.h"

namespace variants {

// After a call has succeeded. Returns false if the process has used too many to keep track of.
bool note_semaphore_use(const Call& call);

// Whether the kernel would undo anything if the process ended now.
bool has_anything_to_undo(const Replica& replica);

// For the old leader: cancels what would be undone, and returns it.
std::optional<protocol::PendingItem::Adjustment> give_up_adjustment(const SemaphoreUse& use);
void take_adjustment(protocol::PendingItem::Adjustment adjustment);

}  // namespace variants
