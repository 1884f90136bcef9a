#pragma once

#include <string>

#include "benchmarks/results.h"
#include "benchmarks/rounds.h"

namespace mvx::bench {

// The results for scripts, with every sample and the machine that they come from.
std::string FormatJson(const Plan& plan, const Results& results);

}  // namespace mvx::bench
