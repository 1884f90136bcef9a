#pragma once

#include <string_view>
#include <vector>

#include "benchmarks/usage.h"

namespace mvx::bench {

// Throws NoResult unless the JSON from `mvx run --summary` shows that all `variants` did the whole
// work. A leader that has lost its followers is fast for the wrong reason.
void RequireCleanSummary(std::string_view summary, int variants);

struct Status {
  // The leader's processes come first.
  std::vector<Pids> variants;
  bool lagging = false;
};

// Reads the summary of a live run, from `mvx status --json`. Throws NoResult if it lost a variant.
Status ParseStatus(std::string_view summary);

}  // namespace mvx::bench
