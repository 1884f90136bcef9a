#pragma once

#include <optional>
#include <string>
#include <vector>

#include "benchmarks/rows.h"

namespace mvx::bench {

// The runs of one row in one column.
struct Cell {
  std::string column;
  std::vector<double> samples = {};
  // Why a run gave no result. One such run voids the cell: the others would be a biased sample.
  std::string failure = {};

  bool HasResult() const { return failure.empty() && !samples.empty(); }

  // Both need HasResult().
  double Median() const;
  // Half the range of the samples, as a share of the median.
  double Spread() const;
};

struct RowResult {
  Row row;
  std::vector<Cell> cells;

  // The ratio of the medians, if both `cell` and the native column have a result.
  std::optional<double> RatioToNative(const Cell& cell) const;
};

using Results = std::vector<RowResult>;

bool AllHaveResults(const Results& results);

}  // namespace mvx::bench
