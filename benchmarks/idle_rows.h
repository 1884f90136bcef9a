// Rows that measure a program at rest. `programs` is the folder that holds idler.
#pragma once

#include <filesystem>

#include "benchmarks/row.h"

namespace mvx::bench {

// The CPU use of the whole run, with mvx's own process.
Row IdleRow(const std::filesystem::path& programs);

// The resident memory of the largest variant's process, of each further thread in it, and of the
// whole run with mvx's own process.
Row MemoryRow(const std::filesystem::path& programs);

}  // namespace mvx::bench
