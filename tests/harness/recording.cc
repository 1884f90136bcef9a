#include "tests/harness/recording.h"

#include <catch2/catch.hpp>
#include <filesystem>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {

namespace fs = std::filesystem;

RunResult Record(const Scratch& scratch, const Words& program, int status, const Words& options) {
  RunResult result = RunUnderMvx(scratch, Concat({kRecordAlone, options}), program);
  INFO(result);
  REQUIRE(result.outcome.status == status);
  return result;
}

RunResult Replay(const Scratch& scratch, const Words& options, const std::string& file) {
  const fs::path summary = scratch.state() / "replay-summary.json";
  const fs::path reports = scratch.state() / "replay-reports";
  fs::remove(summary);
  fs::remove_all(reports);

  RunResult result;
  result.outcome = scratch.Run(
      Concat({{Mvx(), "replay", file, "--summary", summary, "--report-dir", reports}, options}));
  if (fs::exists(summary) && !fs::is_empty(summary))
    result.summary = Json::parse(ReadFile(summary));
  result.reports = ReadReports(reports);
  return result;
}

void CheckReplays(const Scratch& scratch, const RunResult& original, const Words& options) {
  INFO("recorded: " << original);
  REQUIRE(original.summary.is_object());
  REQUIRE(original.summary.at("divergences") == 0);

  const RunResult replay = Replay(scratch, options);
  INFO("replayed: " << replay);
  REQUIRE(replay.outcome.status == original.outcome.status);
  CHECK(replay.outcome.out == original.outcome.out);
  CHECK(replay.outcome.err == original.outcome.err);
  CheckFollowersKeptUp(replay, 2, original.variant(0).at("state").get<std::string>());
  CHECK(replay.variant(0).at("calls") == original.variant(0).at("calls"));
  CHECK(AwaitDescendants());
}

}  // namespace mvx::test
