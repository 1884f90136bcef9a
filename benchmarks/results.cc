#include "benchmarks/results.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace mvx::bench {

double Samples::Median() const {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double Samples::Spread() const {
  const auto [least, most] = std::ranges::minmax(values);
  const double median = std::abs(Median());
  return median == 0 ? 0 : (most - least) / 2 / median;
}

const Samples* Cell::Find(const std::string& metric) const {
  const auto found = metrics.find(metric);
  return Failed() || found == metrics.end() ? nullptr : &found->second;
}

std::optional<double> RowResult::VersusNative(const Cell& cell, const Metric& metric) const {
  const auto native = std::ranges::find(cells, kNative, &Cell::column);
  if (native == cells.end()) return std::nullopt;
  const Samples* own = cell.Find(metric.name);
  const Samples* base = native->Find(metric.baseline.empty() ? metric.name : metric.baseline);
  if (own == nullptr || base == nullptr) return std::nullopt;
  // The machine's speed drifts, but little within a round.
  Samples paired;
  std::ranges::transform(own->values, base->values, std::back_inserter(paired.values),
                         [&](double value, double natively) {
                           return metric.comparison == Metric::Comparison::kRatio
                                      ? value / natively
                                      : value - natively;
                         });
  return paired.Median();
}

bool AllHaveResults(const Results& results) {
  return std::ranges::all_of(results, [](const RowResult& result) {
    return std::ranges::none_of(result.cells, &Cell::Failed);
  });
}

}  // namespace mvx::bench
