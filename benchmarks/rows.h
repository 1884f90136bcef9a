#pragma once

#include <filesystem>
#include <vector>

#include "benchmarks/row.h"

namespace mvx::bench {

// `programs` is the folder that holds call_loop and the other measured programs.
std::vector<Row> AllRows(const std::filesystem::path& programs);

// The programs that the rows look for there.
inline constexpr const char* kPrograms[] = {"short_target", "call_loop", "compute_loop", "idler",
                                            "mapping_loop", "ring_loop", "scale_loop"};

}  // namespace mvx::bench
