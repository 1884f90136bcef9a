// A call's input is copied to memory that the program cannot write. What is checked, compared and
// given to the kernel is then the same, whatever other threads do.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Makes the call's arguments point to the copies. Outgoing data is left where it is unless
// something is going to judge it before the call.
void stage_inputs(Call& call, bool copies_data);

// Replaces each address for which there is a copy.
Arguments with_staged_inputs(const Replica& replica, Arguments arguments);

// Whether the kernel writes to the copy. The results then have to be passed on.
bool is_staged_batch(const Call& call);
void return_batch_results(const Call& call, long count);

// Erases the copies.
void end_staging(const Call& call);

}  // namespace variants
