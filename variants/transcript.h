// What a recorded program writes to the stdout and stderr that it was started with. The leader adds
// it to its ring as notes, so that a replay can print it, in order, without knowing any call.
#pragma once

#include "variants/call.h"

namespace variants {

bool is_transcribed(const Replica& replica, int descriptor);

// After a call that may have sent `size` bytes to its first argument.
void note_output(const Call& call, std::size_t size);

}  // namespace variants
