// Gathering what a report needs, in the format of protocol/evidence.h.
#pragma once

#include "variants/engine/call.h"
#include "variants/protocol/evidence.h"

namespace variants {

// The most that a report gets of a thread's stack. It may end sooner.
Range stack_to_copy(const interpose::Registers& registers);
// These two make the evidence of a thread that is at no call. `stack` is what stack_to_copy() has
// given, or a copy of that. The second returns a file, or an error.
protocol::Evidence evidence_at(const interpose::Registers& registers);
long write_evidence(protocol::Evidence& evidence, Range stack);

// Returns a file, or an error. A follower may take the rest of the leader's input out of the ring.
long gather_evidence(const Call& call);

// Sends it to the coordinator for a report that may come. `index` is as for Topic::kEvidence.
void send_evidence(const Call& call, std::uint32_t index = 0);

}  // namespace variants
