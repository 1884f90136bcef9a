// Gathering what a report needs, in the format of protocol/evidence.h.
#pragma once

#include "variants/call.h"
#include "variants/protocol/evidence.h"

namespace variants {

// For a file that is about to be mapped as code. The rest of the Module is for note_module().
protocol::Module identify_module(int descriptor);
void note_module(protocol::Module module, Address address, interpose::Range part);

// The first that was noted.
const protocol::Module& executable_module();

// For a follower, at the end of each call.
void note_input(const Call& call, long result);

// Returns a file, or an error. A follower may take the rest of the leader's input out of the ring.
long gather_evidence(const Call& call);

}  // namespace variants
