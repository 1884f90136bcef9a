#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/columns.h"

namespace mvx::bench {

// One workload and the figure that it yields.
struct Row {
  std::string name;
  std::string unit;
  bool higher_is_better;
  // Makes one run of about `duration`. Throws NoResult if the figure cannot be trusted.
  std::function<double(const Column& column, std::chrono::seconds duration)> measure;
};

// `programs` is the folder that holds call_loop.
std::vector<Row> AllRows(const std::filesystem::path& programs);

}  // namespace mvx::bench
