// A program may ask its helper for its version through a pipe, and refuse to go on unless that is
// its own. A follower's reader would get the answer of the leader's helper. So where a short text
// has differed and been let pass, the reader gets the one that its own variant has written.
#pragma once

#include <string_view>

#include "variants/engine/call.h"

namespace variants {

// For a write to a descriptor that may be a pipe.
void note_piped_text(std::string_view leaders, std::string_view own);

// After a read with this result. Returns the one for the program.
long take_piped_text(const Call& call, long result);

}  // namespace variants
