// Settings that a follower must not have while it follows: it would share the leader's core, or be
// killed when its parent ends. The leader's threads keep them in their RingSlots for a successor.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// For the leader, whenever they may have changed. Without failover they do nothing.
void save_thread_settings(const Replica& replica);
void save_affinity(const Call& call);

// For each of the old leader's threads, in kStepDown, and each of the successor's, in kFinish.
void give_up_thread_settings(const Replica& replica);
void take_thread_settings(const Replica& replica);

}  // namespace variants
