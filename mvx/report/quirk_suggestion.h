// The entry for a file of quirks that would give the variants the same data.
#pragma once

#include <string>

#include "mvx/report/analysis.h"

namespace mvx {

// Empty unless the divergence looks like a harmless dependence on addresses: the program has shown
// where its data is, or has sent the same bytes in another order.
std::string suggest_quirk(const Finding& finding, const Analysis& analysis);

}  // namespace mvx
