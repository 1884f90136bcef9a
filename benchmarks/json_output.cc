#include "benchmarks/json_output.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

namespace mvx::bench {
namespace {

using Json = nlohmann::ordered_json;

std::string CpuModel() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

Json Machine() {
  utsname system{};
  uname(&system);
  return {
      {"cpu", CpuModel()}, {"cores", sysconf(_SC_NPROCESSORS_ONLN)}, {"kernel", system.release}};
}

Json CellJson(const RowResult& result, const Cell& cell) {
  if (!cell.HasResult()) return {{"failure", cell.failure}};
  Json json = {{"median", cell.Median()}, {"spread", cell.Spread()}, {"samples", cell.samples}};
  if (const std::optional<double> ratio = result.RatioToNative(cell)) json["ratio"] = *ratio;
  return json;
}

}  // namespace

std::string FormatJson(const Plan& plan, const Results& results) {
  Json json = {{"format", 1},
               {"machine", Machine()},
               {"rounds", plan.rounds},
               {"duration_seconds", plan.duration.count()}};
  for (const RowResult& result : results) {
    Json& row = json["rows"][result.row.name];
    row = {{"unit", result.row.unit}, {"higher_is_better", result.row.higher_is_better}};
    for (const Cell& cell : result.cells) row["columns"][cell.column] = CellJson(result, cell);
  }
  // A failure quotes a program's output, which need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mvx::bench
