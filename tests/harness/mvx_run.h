// One `mvx run`: starting it, asking for its status and reading what it leaves behind.
#pragma once

#include <chrono>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <ostream>
#include <string>
#include <vector>

#include "tests/harness/mode.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

using Json = nlohmann::json;

inline constexpr int kDivergedStatus = 123;
inline constexpr int kFailureStatus = 125;

struct RunResult {
  Outcome outcome;
  // Null if mvx wrote none.
  Json summary;
  // Those in the default folder.
  std::vector<Json> reports;

  const Json& variant(size_t id) const { return summary.at("variants").at(id); }
};

std::ostream& operator<<(std::ostream& out, const RunResult& result);

// Every report in a folder and below it.
std::vector<Json> ReadReports(const std::filesystem::path& folder);

// `options`, and those that `mode` calls for.
Words Options(Mode mode, const Words& options = {});

// The option that adds a follower with this command. No word may hold a single quote.
Words Follower(const Words& command);

// The option that adds the new build of a program that uses programs/support/builds.h.
inline const Words kNewBuild = {"--follower", "BUILD=new"};

class MvxRun {
 public:
  MvxRun(const Scratch& scratch, const Words& options, const Words& program,
         std::chrono::seconds time_limit = kTimeLimit, Streams streams = Streams::kPipes);

  Process& process() { return process_; }

  // What `mvx status --json` prints. The run must be the only live one.
  Json Status() const;

  // The leader's part of it.
  Json Leader() const;

  // Throws unless `mvx promote` succeeds and the variant then leads.
  void Promote(size_t variant) const;

  // Waits until a variant has exactly one process, and returns its pid.
  pid_t AwaitOnlyProcess(size_t variant);

  RunResult Wait();

 private:
  const Scratch& scratch_;
  std::filesystem::path summary_path_;
  Process process_;
};

// Runs a program to its end under mvx, with no input.
RunResult RunUnderMvx(const Scratch& scratch, const Words& options, const Words& program);

}  // namespace mvx::test
