#include "benchmarks/table.h"

#include <fmt/core.h>

#include <string_view>

namespace mvx::bench {
namespace {

template <typename FormatCell>
std::string Line(std::string_view label, const RowResult& result, FormatCell format_cell) {
  std::string line = fmt::format("{:<28}", label);
  for (const Cell& cell : result.cells) line += fmt::format("{:>15}", format_cell(cell));
  return line + '\n';
}

std::string Ratio(const RowResult& result, const Cell& cell) {
  if (!cell.HasResult()) return "no result";
  const std::optional<double> ratio = result.RatioToNative(cell);
  return ratio ? fmt::format("{:.2f}x", *ratio) : "-";
}

std::string Figure(const Cell& cell) {
  if (!cell.HasResult()) return "-";
  const double median = cell.Median();
  return fmt::format("{:.{}f} ±{:.0f}%", median, median < 1000 ? 1 : 0, cell.Spread() * 100);
}

}  // namespace

std::string FormatTable(const Results& results) {
  if (results.empty()) return "";

  std::string table = Line("", results.front(), [](const Cell& cell) { return cell.column; });
  std::string failures;
  for (const RowResult& result : results) {
    const Row& row = result.row;
    table +=
        Line(fmt::format("{} ({} is better)", row.name, row.higher_is_better ? "more" : "less"),
             result, [&](const Cell& cell) { return Ratio(result, cell); });
    table += Line("  " + row.unit, result, Figure);
    for (const Cell& cell : result.cells) {
      if (cell.HasResult()) continue;
      failures += fmt::format("No result for {}, {}: {}\n", row.name, cell.column, cell.failure);
    }
  }
  return table + "\nRatios are to native. Figures are medians, ± half the range.\n" + failures;
}

}  // namespace mvx::bench
