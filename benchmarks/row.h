#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "benchmarks/columns.h"

namespace mvx::bench {

// One of the figures that a row yields.
struct Metric {
  enum class Comparison { kRatio, kDifference };

  std::string name;
  std::string unit;
  bool higher_is_better = false;
  Comparison comparison = Comparison::kRatio;
  // The metric of the native column to compare with, if it is not this one.
  std::string baseline = {};
};

// By the metric's name. A metric that does not apply to a column is absent.
using Figures = std::map<std::string, double>;

// One workload.
struct Row {
  std::string name;
  std::vector<Metric> metrics;
  // Makes one run of about `duration`. Throws NoResult if the figures cannot be trusted.
  std::function<Figures(const Column& column, std::chrono::seconds duration)> measure;
  bool native_only = false;
};

}  // namespace mvx::bench
