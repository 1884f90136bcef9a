// What a follower's thread has done lately, for a report.
#pragma once

#include "variants/engine/call.h"
#include "variants/protocol/evidence.h"
#include "variants/protocol/messages.h"

namespace variants {

// At the end of each call.
void note_call(const Call& call, long result);

void add_history(const Replica& replica, protocol::Divergence& divergence);
// The last input on the call's own descriptor, or else the last of all.
const protocol::Input& input_before(const Call& call);
// Erases the inputs of all threads, even of those that have ended or that a fork has left behind.
void forget_inputs();

}  // namespace variants
