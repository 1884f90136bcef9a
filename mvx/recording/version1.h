// Format version 1, which mvx 0.1.0 writes. No other module knows its layouts.
#pragma once

#include <string>

#include "mvx/recording/format.h"

namespace mvx::recording {

// Returns the body that an entry of version 1 has in today's format. A malformed one becomes empty,
// which no entry of its kind may be.
std::string upgrade_from_version1(Kind kind, std::string_view body);

}  // namespace mvx::recording
