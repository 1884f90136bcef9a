// Gathering what a report needs, in the format of protocol/evidence.h.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Returns a file, or an error. A follower may take the rest of the leader's input out of the ring.
long gather_evidence(const Call& call);

// Sends it to the coordinator for a report that may come. `index` is as for Topic::kEvidence.
void send_evidence(const Call& call, std::uint32_t index = 0);

}  // namespace variants
