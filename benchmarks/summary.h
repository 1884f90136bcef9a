#pragma once

#include <string_view>

namespace mvx::bench {

// Throws NoResult unless the JSON from `mvx run --summary` shows that all `variants` did the whole
// work. A leader that has lost its followers is fast for the wrong reason.
void RequireCleanSummary(std::string_view summary, int variants);

}  // namespace mvx::bench
