#include "benchmarks/results.h"

#include <algorithm>

namespace mvx::bench {

double Cell::Median() const {
  std::vector<double> sorted = samples;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double Cell::Spread() const {
  const auto [least, most] = std::ranges::minmax(samples);
  return (most - least) / 2 / Median();
}

std::optional<double> RowResult::RatioToNative(const Cell& cell) const {
  const auto native = std::ranges::find(cells, kNative, &Cell::column);
  if (native == cells.end() || !native->HasResult() || !cell.HasResult()) return std::nullopt;
  return cell.Median() / native->Median();
}

bool AllHaveResults(const Results& results) {
  return std::ranges::all_of(results, [](const RowResult& result) {
    return std::ranges::all_of(result.cells, &Cell::HasResult);
  });
}

}  // namespace mvx::bench
