// A cross-build follower's reads and writes, and the calls that depend on where those have got to.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// Each handles the call from start to end.
void follow_read(Call& call);
void follow_write(Call& call);

// Before a call that both builds make.
void settle_streams(Call& call);

}  // namespace variants
