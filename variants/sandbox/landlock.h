// A program's own use of Landlock. The leader's kernel enforces it. It binds paths, and the monitor
// has all that it needs by descriptor.
#pragma once

#include "variants/call.h"

namespace variants {

long handle_landlock(Call& call);

}  // namespace variants
