#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/row.h"

namespace mvx::bench {

// One metric's figure from each round. Never empty.
struct Samples {
  std::vector<double> values;

  double Median() const;
  // Half the range, as a share of the median.
  double Spread() const;
};

// The runs of one row in one column.
struct Cell {
  std::string column;
  std::map<std::string, Samples> metrics = {};
  // Why a run gave no result. One such run voids the cell: the others would be a biased sample.
  std::string failure = {};

  bool Failed() const { return !failure.empty(); }

  // Null if the cell is void or the metric does not apply to it.
  const Samples* Find(const std::string& metric) const;
};

struct RowResult {
  Row row;
  std::vector<Cell> cells;

  // The median of the rounds' ratios or differences, if `cell` and the native column have results.
  std::optional<double> VersusNative(const Cell& cell, const Metric& metric) const;
};

using Results = std::vector<RowResult>;

bool AllHaveResults(const Results& results);

}  // namespace mvx::bench
