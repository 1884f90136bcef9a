// The benchmark's command line. To add a workload see rows.cc; for a way to run one, columns.cc.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/await.h"
#include "benchmarks/json_output.h"
#include "benchmarks/progress_line.h"
#include "benchmarks/rounds.h"
#include "benchmarks/table.h"

namespace mvx::bench {
namespace {

template <typename Named>
std::vector<std::string> Names(const std::vector<Named>& items) {
  std::vector<std::string> names(items.size());
  std::ranges::transform(items, names.begin(), &Named::name);
  return names;
}

template <typename Named>
std::vector<Named> Select(std::vector<Named> items, const std::vector<std::string>& names) {
  std::erase_if(items,
                [&](const Named& item) { return std::ranges::count(names, item.name) == 0; });
  return items;
}

void AddSelection(CLI::App& app, const std::string& option, std::vector<std::string>& names) {
  app.add_option(option, names, "Only these, separated by commas")
      ->delimiter(',')
      ->check(CLI::IsMember(names));
}

Results Measure(const Plan& plan) {
  UnwindOnInterrupt();
  const ProgressLine progress;
  return RunRounds(plan, [&](const std::string& step) { progress.Show(step); });
}

int Main(int argc, char** argv) {
  const std::filesystem::path here = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::string mvx = here.parent_path() / "mvx/mvx";
  std::vector<std::string> rows = Names(AllRows(here));
  std::vector<std::string> columns = Names(AllColumns(mvx));
  Plan plan;
  int64_t seconds = plan.duration.count();
  std::string json_path;

  CLI::App app("Measures mvx against native runs. Fails if any run gives no result.", "bench");
  AddSelection(app, "--rows", rows);
  AddSelection(app, "--columns", columns);
  app.add_option("--rounds", plan.rounds, "Runs of each row in each column")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_option("--duration", seconds, "Seconds per run")
      ->check(CLI::Range(1, 3600))
      ->capture_default_str();
  app.add_option("--json", json_path, "Also write the results to this file");
  app.add_option("--mvx", mvx, "Another mvx binary to measure")->check(CLI::ExistingFile);
  CLI11_PARSE(app, argc, argv);

  plan.rows = Select(AllRows(here), rows);
  plan.columns = Select(AllColumns(std::filesystem::absolute(mvx)), columns);
  plan.duration = std::chrono::seconds(seconds);

  const Results results = Measure(plan);
  std::cout << FormatTable(results);
  if (!json_path.empty() &&
      !(std::ofstream(json_path) << FormatJson(plan, results) << std::flush)) {
    throw std::runtime_error("cannot write " + json_path);
  }
  return AllHaveResults(results) ? 0 : 1;
}

}  // namespace
}  // namespace mvx::bench

int main(int argc, char** argv) {
  try {
    return mvx::bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
