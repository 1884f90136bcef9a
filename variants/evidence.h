// Gathering what a report needs, in the format of protocol/evidence.h.
#pragma once

#include "variants/call.h"
#include "variants/protocol/evidence.h"

namespace variants {

// For a file that is about to be mapped as code. The rest of the Module is for note_module().
// Not with the lock held.
protocol::Module identify_module(const Call& call, int descriptor);
void note_module(protocol::Module module, Address address, interpose::Range part);

// These two need the lock.
void forget_modules(interpose::Range range);
const protocol::Module* module_at(Address address);
// The first that was noted.
const protocol::Module& executable_module();

// For a follower, at the end of each call.
void note_input(const Call& call, long result);
void remember_input(Replica& replica, int descriptor, interpose::Range bytes);

// Returns a file, or an error. A follower may take the rest of the leader's input out of the ring.
long gather_evidence(const Call& call);

}  // namespace variants
