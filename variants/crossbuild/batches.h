// Builds that accept connections in batches of different sizes.
//
// An event loop may accept all that wait, or a few at a time. The connections come in one order
// either way, so each build can be told what the kernel might have told it: that the listener is
// still ready, or that nothing more has come.
#pragma once

#include <optional>

#include "variants/engine/call.h"

namespace variants {

// Whether the call is a wait for events, in a follower that is still in the midst of the leader's
// last batch. It must not pass over the leader's reads then, since it has yet to make them.
bool is_within_batch(const Call& call);

// For an accept or a wait that has found no record: its result, if batches explain that.
std::optional<long> even_out_batch(Call& call);

}  // namespace variants
