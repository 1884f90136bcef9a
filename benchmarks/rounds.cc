#include "benchmarks/rounds.h"

#include <fmt/core.h>

#include <cmath>

#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

Results EmptyResults(const Plan& plan) {
  std::vector<Cell> cells;
  cells.reserve(plan.columns.size());
  for (const Column& column : plan.columns) cells.push_back({.column = column.name});

  Results results;
  for (const Row& row : plan.rows) results.push_back({row, cells});
  return results;
}

void RunOnce(const Row& row, const Column& column, std::chrono::seconds duration, Cell& cell) {
  try {
    const Figures figures = row.measure(column, duration);
    for (const Metric& metric : row.metrics) {
      const auto figure = figures.find(metric.name);
      if (figure == figures.end()) continue;
      const double value = figure->second;
      if (!std::isfinite(value) ||
          (value <= 0 && metric.comparison == Metric::Comparison::kRatio)) {
        throw NoResult("the run measured no " + metric.name);
      }
      cell.metrics[metric.name].values.push_back(value);
    }
  } catch (const NoResult& reason) {
    cell.failure = reason.what();
  }
}

}  // namespace

Results RunRounds(const Plan& plan, const std::function<void(const std::string&)>& announce) {
  Results results = EmptyResults(plan);
  for (int round = 0; round < plan.rounds; ++round) {
    for (auto& [row, cells] : results) {
      for (size_t step = 0; step < cells.size(); ++step) {
        // Each round starts one column later, so that none always runs first.
        const size_t index = (round + step) % cells.size();
        Cell& cell = cells[index];
        if (cell.Failed() || (row.native_only && cell.column != kNative)) continue;
        const Column& column = plan.columns[index];
        if (!column.only_row.empty() && column.only_row != row.name) continue;
        announce(fmt::format("round {}/{}: {}, {}", round + 1, plan.rounds, row.name, cell.column));
        RunOnce(row, column, plan.duration, cell);
      }
    }
  }
  return results;
}

}  // namespace mvx::bench
