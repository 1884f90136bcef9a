// The rule that would have let a divergence pass.
#pragma once

#include <string>

#include "mvx/report/finding.h"

namespace mvx {

// TOML in printable ASCII, ready to paste, with a newline after each line. It is empty if no rule
// could cover the finding.
std::string suggest_rule(const Finding& finding);

}  // namespace mvx
