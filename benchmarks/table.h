#pragma once

#include <string>

#include "benchmarks/results.h"

namespace mvx::bench {

// The results for people: ratios to native above the figures, then why any cell has no result.
std::string FormatTable(const Results& results);

}  // namespace mvx::bench
