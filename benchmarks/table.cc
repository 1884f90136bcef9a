#include "benchmarks/table.h"

#include <fmt/core.h>

#include <cmath>
#include <string_view>

namespace mvx::bench {
namespace {

template <typename FormatCell>
std::string Line(std::string_view label, const RowResult& result, FormatCell format_cell) {
  std::string line = fmt::format("{:<26}", label);
  for (const Cell& cell : result.cells) line += fmt::format(" {:>13}", format_cell(cell));
  return line + '\n';
}

int Decimals(double value) {
  if (std::abs(value) < 10) return 2;
  return std::abs(value) < 1000 ? 1 : 0;
}

std::string Comparison(const RowResult& result, const Cell& cell, const Metric& metric) {
  if (cell.Failed()) return "no result";
  const std::optional<double> value = result.VersusNative(cell, metric);
  if (!value) return "-";
  if (metric.comparison == Metric::Comparison::kRatio) return fmt::format("{:.2f}x", *value);
  return fmt::format("{:+.{}f}", *value, Decimals(*value));
}

std::string Figure(const Samples* samples) {
  if (samples == nullptr) return "-";
  const double median = samples->Median();
  return fmt::format("{:.{}f} ±{:.0f}%", median, Decimals(median), samples->Spread() * 100);
}

}  // namespace

std::string FormatTable(const Results& results) {
  if (results.empty()) return "";

  std::string table = Line("", results.front(), [](const Cell& cell) { return cell.column; });
  std::string failures;
  for (const RowResult& result : results) {
    const Row& row = result.row;
    for (const Metric& metric : row.metrics) {
      table +=
          Line(row.metrics.size() == 1 ? row.name : fmt::format("{}: {}", row.name, metric.name),
               result, [&](const Cell& cell) { return Comparison(result, cell, metric); });
      table += Line("  " + metric.unit, result,
                    [&](const Cell& cell) { return Figure(cell.Find(metric.name)); });
    }
    for (const Cell& cell : result.cells) {
      if (!cell.Failed()) continue;
      failures += fmt::format("No result for {}, {}: {}\n", row.name, cell.column, cell.failure);
    }
  }
  return table +
         "\nRatios and differences are to native. Figures are medians, ± half the range.\n"
         "Less is better, except for throughput.\n" +
         failures;
}

}  // namespace mvx::bench
