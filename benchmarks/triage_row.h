#pragma once

#include <filesystem>

#include "benchmarks/row.h"

namespace mvx::bench {

// The inputs per second of `mvx triage -j2` over a target that computes for 10 ms, and the most
// memory that it and its workers have had. The native column is a loop of `xargs -P2`.
Row TriageRow(const std::filesystem::path& programs, int inputs);

}  // namespace mvx::bench
