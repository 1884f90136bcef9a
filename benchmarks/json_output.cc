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

Json MetricJson(const RowResult& result, const Metric& metric) {
  Json columns = Json::object();
  for (const Cell& cell : result.cells) {
    if (cell.Failed()) columns[cell.column] = {{"failure", cell.failure}};
    const Samples* samples = cell.Find(metric.name);
    if (samples == nullptr) continue;
    Json& json = columns[cell.column];
    json = {
        {"median", samples->Median()}, {"spread", samples->Spread()}, {"samples", samples->values}};
    if (const std::optional<double> value = result.VersusNative(cell, metric)) {
      json[metric.comparison == Metric::Comparison::kRatio ? "ratio" : "difference"] = *value;
    }
  }
  return {
      {"unit", metric.unit}, {"higher_is_better", metric.higher_is_better}, {"columns", columns}};
}

}  // namespace

std::string FormatJson(const Plan& plan, const Results& results) {
  Json json = {{"format", 2},
               {"machine", Machine()},
               {"rounds", plan.rounds},
               {"duration_seconds", plan.duration.count()}};
  for (const RowResult& result : results) {
    for (const Metric& metric : result.row.metrics) {
      json["rows"][result.row.name][metric.name] = MetricJson(result, metric);
    }
  }
  // A failure quotes a program's output, which need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace mvx::bench
