#include "tests/harness/mvx_run.h"

#include <cstdlib>
#include <iterator>
#include <sstream>
#include <stdexcept>

#include "tests/harness/files.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

fs::path NewSummaryPath(const Scratch& scratch) {
  static int runs = 0;
  return scratch.state() / ("summary-" + std::to_string(++runs) + ".json");
}

Words OptionsOfEveryRun() {
  const char* text = std::getenv("MVX_TEST_OPTIONS");
  std::istringstream words(text != nullptr ? text : "");
  return {std::istream_iterator<std::string>(words), {}};
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const RunResult& result) {
  out << result.outcome << "\nsummary: " << result.summary;
  // One divergence tends to bring others, and the first few tell the story.
  for (size_t i = 0; i < result.reports.size() && i < 3; ++i) {
    out << "\nreport: " << result.reports[i].dump().substr(0, 4000);
  }
  return out;
}

std::vector<Json> ReadReports(const fs::path& folder) {
  std::vector<Json> reports;
  if (!fs::exists(folder)) return reports;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".json") reports.push_back(Json::parse(ReadFile(entry.path())));
  }
  return reports;
}

Words Options(Mode mode, const Words& options) {
  return Concat({options, mode.rewrite ? Words{} : Words{"--no-rewrite"},
                 mode.failover ? Words{"--failover", "on"} : Words{}});
}

Words Follower(const Words& command) {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "'" : " '") + word + "'";
  return {"--follower", line};
}

MvxRun::MvxRun(const Scratch& scratch, const Words& options, const Words& program,
               std::chrono::seconds time_limit, Streams streams)
    : scratch_(scratch),
      summary_path_(NewSummaryPath(scratch)),
      process_(scratch.Start(Concat({{Mvx(), "run", "--summary", summary_path_},
                                     OptionsOfEveryRun(),
                                     options,
                                     {"--"},
                                     program}),
                             time_limit, streams)) {}

Json MvxRun::Status() const { return Json::parse(scratch_.Output({Mvx(), "status", "--json"})); }

Json MvxRun::Leader() const {
  const Json status = Status();
  for (const Json& variant : status.at("variants")) {
    if (variant.at("role") == "leader") return variant;
  }
  throw std::runtime_error("no variant leads in " + status.dump());
}

void MvxRun::Promote(size_t variant) const {
  scratch_.Output({Mvx(), "promote", std::to_string(variant)});
  if (Leader().at("id") != variant) throw std::runtime_error("not promoted: " + Status().dump());
}

pid_t MvxRun::AwaitOnlyProcess(size_t variant) {
  Json pids;
  process_.WaitUntil("variant " + std::to_string(variant) + " to have one process", [&] {
    pids = Status().at("variants").at(variant).at("pids");
    return pids.size() == 1;
  });
  return pids.front().get<pid_t>();
}

RunResult MvxRun::Wait() {
  RunResult result;
  result.outcome = process_.Wait();
  if (fs::exists(summary_path_) && !fs::is_empty(summary_path_)) {
    result.summary = Json::parse(ReadFile(summary_path_));
  }
  result.reports = ReadReports(scratch_.state() / "mvx");
  return result;
}

RunResult RunUnderMvx(const Scratch& scratch, const Words& options, const Words& program) {
  MvxRun run(scratch, options, program);
  run.process().CloseInput();
  return run.Wait();
}

}  // namespace mvx::test
