#pragma once

#include <string>

#include "benchmarks/results.h"

namespace mvx::bench {

// An SVG bar chart of each server's throughput as a ratio to native. Empty if there is no such
// ratio.
std::string FormatChart(const Results& results);

}  // namespace mvx::bench
