#include "benchmarks/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "benchmarks/server_row.h"

namespace mvx::bench {
namespace {

constexpr int kWidth = 680;
constexpr int kMargin = 12;
constexpr int kTop = 40;
constexpr int kBarsLeft = 190;
constexpr int kBarsWidth = 440;
constexpr int kLineHeight = 18;
constexpr int kBarHeight = 14;
constexpr int kGap = 6;
constexpr std::array kColors = {"#999999", "#56b4e9", "#0072b2", "#009e73",
                                "#e69f00", "#d55e00", "#cc79a7", "#f0e442"};

struct Bar {
  std::string server;
  std::string column;
  const char* color;
  double ratio;
};

std::vector<Bar> Bars(const Results& results) {
  std::vector<Bar> bars;
  for (const RowResult& result : results) {
    const auto metric =
        std::ranges::find(result.row.metrics, std::string(kThroughput), &Metric::name);
    if (metric == result.row.metrics.end()) continue;
    for (size_t i = 0; i < result.cells.size(); ++i) {
      const Cell& cell = result.cells[i];
      const std::optional<double> ratio = result.VersusNative(cell, *metric);
      if (ratio)
        bars.push_back({result.row.name, cell.column, kColors[i % kColors.size()], *ratio});
    }
  }
  return bars;
}

std::string Text(double x, int top, std::string_view anchor, std::string_view text) {
  std::string svg =
      fmt::format(R"(<text x="{:.0f}" y="{}" text-anchor="{}">)", x, top + kBarHeight - 3, anchor);
  for (const char c : text) {
    svg += c == '<' || c == '>' || c == '&' ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return svg + "</text>\n";
}

}  // namespace

std::string FormatChart(const Results& results) {
  const std::vector<Bar> bars = Bars(results);
  if (bars.empty()) return "";
  const double scale = kBarsWidth / std::ranges::max_element(bars, {}, &Bar::ratio)->ratio;

  std::string body =
      Text(kMargin, kMargin, "start", "Throughput as a ratio to native (more is better)");
  int y = kTop;
  for (size_t i = 0; i < bars.size(); ++i, y += kLineHeight) {
    const Bar& bar = bars[i];
    if (i == 0 || bar.server != bars[i - 1].server) {
      if (i > 0) y += kMargin;
      body += Text(kMargin, y, "start", bar.server);
    }
    const double width = bar.ratio * scale;
    body += Text(kBarsLeft - kGap, y, "end", bar.column);
    body += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)", kBarsLeft,
                        y, width, kBarHeight, bar.color);
    body += Text(kBarsLeft + width + kGap, y, "start", fmt::format("{:.2f}", bar.ratio));
  }
  // The background keeps the text legible on a dark page.
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}")"
                     R"( font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
{}</svg>
)",
                     kWidth, y + kMargin, body);
}

}  // namespace mvx::bench
