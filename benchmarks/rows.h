#pragma once

#include <filesystem>
#include <vector>

#include "benchmarks/row.h"

namespace mvx::bench {

// `programs` is the folder that holds call_loop and the other measured programs.
std::vector<Row> AllRows(const std::filesystem::path& programs);

}  // namespace mvx::bench
