// What calls leave in a process that only the leader's kernel has, and that cannot be read from
// there in a handover. Each row of the table says what its call leaves (syscalls::Leaves). With
// failover, every variant notes that here, or makes the call too, so any of them can take over,
// even from a leader that has been killed.
#pragma once

#include "variants/engine/stages.h"
#include "variants/failover/tracked_state.h"

namespace variants {

// In all variants, after a call has succeeded whose row leaves something that has to be noted.
[[gnu::noinline]] void note_state(Call& call);

// For the leader, before it sends a signal. Nobody is to take over from a process that the program
// itself kills.
[[gnu::noinline]] void accept_deaths_by(const Call& call);

// For a new process.
void inherit_blocker(const Replica& parent, const stage::Inheriting& birth);

// For a new process.
void start_tracking(const Replica& child);

// What bars a promotion for as long as the process lives, if anything.
Blocker find_lasting_blocker(const Replica& replica);
// Lets `mvx status` see that.
void publish_blocker(const Replica& replica);

}  // namespace variants
