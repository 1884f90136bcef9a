// The benchmark's command line. To add a workload see rows.cc; for a way to run one, columns.cc.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/await.h"
#include "benchmarks/chart.h"
#include "benchmarks/json_output.h"
#include "benchmarks/ordinary_user.h"
#include "benchmarks/progress_line.h"
#include "benchmarks/rounds.h"
#include "benchmarks/rows.h"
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

void AddPeer(std::vector<Column>& columns, const Column& peer) {
  if (peer.name == kNative || std::ranges::count(columns, peer.name, &Column::name) != 0) {
    throw std::invalid_argument("there is already a column named " + peer.name);
  }
  columns.push_back(peer);
}

// It is opened at the start, since the benchmark may not be root any more at the end.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path) : path_(path) {
    // An earlier file stays as it is until there is something to put in its place.
    if (!path.empty()) file_ = std::fopen(path.c_str(), "ae");
    if (!path.empty() && file_ == nullptr) throw std::runtime_error("cannot write " + path);
  }

  bool IsWanted() const { return file_ != nullptr; }
  void Write(const std::string& contents) const {
    const bool is_emptied = ftruncate(fileno(file_), 0) == 0 || errno == EINVAL;
    if (!is_emptied || std::fputs(contents.c_str(), file_) < 0 || std::fclose(file_) != 0)
      throw std::runtime_error("cannot write " + path_);
  }

 private:
  std::string path_;
  std::FILE* file_ = nullptr;
};

Results Measure(const Plan& plan) {
  UnwindOnInterrupt();
  const ProgressLine progress;
  return RunRounds(plan, [&](const std::string& step) { progress.Show(step); });
}

int Main(int argc, char** argv) {
  std::filesystem::path here = std::filesystem::canonical("/proc/self/exe").parent_path();
  std::string mvx = here.parent_path() / "mvx/mvx";
  std::string plugin = here.parent_path() / "examples/plugins/pass_through.so";
  std::vector<std::string> rows = Names(AllRows(here));
  std::vector<std::string> columns = Names(AllColumns(mvx, plugin));
  Plan plan;
  int64_t seconds = plan.duration.count();
  std::string json_path;
  std::string chart_path;
  std::vector<std::string> peers;
  bool stays_root = false;

  CLI::App app("Measures mvx against native runs. Fails if any run gives no result.", "bench");
  AddSelection(app, "--rows", rows);
  AddSelection(app, "--columns", columns);
  app.add_option("--peer", peers, "Add a column that puts PREFIX before each command")
      ->type_name("NAME=PREFIX");
  app.add_option("--rounds", plan.rounds, "Runs of each row in each column")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  app.add_option("--duration", seconds, "Seconds per run")
      ->check(CLI::Range(1, 3600))
      ->capture_default_str();
  app.add_option("--json", json_path, "Also write the results to this file");
  app.add_option("--chart", chart_path, "Also draw the servers' throughput in this SVG file");
  app.add_option("--mvx", mvx, "Another mvx binary to measure")->check(CLI::ExistingFile);
  app.add_flag("--as-root", stays_root, "If root starts it, do not become the user nobody");
  CLI11_PARSE(app, argc, argv);

  const OutputFile json(json_path);
  const OutputFile chart_file(chart_path);
  std::optional<OrdinaryHome> home;
  if (geteuid() == 0 && !stays_root) {
    mvx = home.emplace().Take(mvx);
    plugin = home->Take(plugin);
    for (const char* program : kPrograms) home->Take(here / program);
    here = home->path();
    home->MoveIn();
  }

  plan.rows = Select(AllRows(here), rows);
  plan.columns = Select(AllColumns(std::filesystem::absolute(mvx), plugin), columns);
  for (const std::string& peer : peers) AddPeer(plan.columns, PeerColumn(peer));
  plan.duration = std::chrono::seconds(seconds);

  const Results results = Measure(plan);
  std::cout << FormatTable(results);
  if (json.IsWanted()) json.Write(FormatJson(plan, results));
  if (chart_file.IsWanted()) {
    const std::string chart = FormatChart(results);
    if (chart.empty()) throw std::runtime_error("a chart needs a server's native throughput");
    chart_file.Write(chart);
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
