// Holding the leader back until its followers have asked for the same as it has.
#pragma once

#include "variants/call.h"

namespace variants {

// Marks a call of the leader's with kHeld and kCrash if it is a fault, or raises a signal that is
// meant to end the process. A follower that has no such thing may then take over.
void mark_crash(Call& call);

// For the leader, once it has published a record with kHeld. The wait counts as a stall does.
void await_agreement(Call& call);
// For a follower that has found such a record to be what it would have written.
void agree(Call& call);

}  // namespace variants
