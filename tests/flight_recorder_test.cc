// `--record-last`: a recording that starts at a checkpoint, and the window that a report keeps.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

const Words kRecordLast = {"--record", kRecording, "--record-last", "8K"};

// Keeps the program busy until the recording has lost its start so many times.
void AwaitRotations(const Scratch& scratch, Holder& run, int count) {
  const fs::path link = scratch.work() / "earlier";
  for (; count > 0; --count) {
    fs::create_hard_link(scratch.work() / kRecording, link);
    run.process().WaitUntil("another file", [&] {
      run.Check();
      return !fs::equivalent(link, scratch.work() / kRecording);
    });
    fs::remove(link);
  }
}

TEST_CASE("the last part of a recording replays to the program's end") {
  const Scratch scratch;
  Holder run(scratch, Concat({kRecordLast, {"--failover", GENERATE("on", "off")}}));
  AwaitRotations(scratch, run, 2);
  const RunResult original = run.Finish(0);

  const RunResult replay = Replay(scratch);
  INFO(replay);
  CHECK(replay.outcome.status == 0);
  CHECK(replay.outcome.err.empty());
  CHECK_THAT(replay.outcome.out, Catch::EndsWith("goodbye\n") && !Catch::Contains("ready"));
  CHECK_THAT(original.outcome.out, Catch::EndsWith(replay.outcome.out));
  CHECK(replay.variant(1).at("state") == "exited");
  CHECK(replay.variant(1).at("lag") == 0);
  CHECK(std::distance(fs::directory_iterator(scratch.work()), {}) == 2);
  CheckRefusal(Replay(scratch, kNewBuild).outcome);
}

TEST_CASE("a report keeps the window from which its divergence is reproduced") {
  const Scratch scratch;
  Holder run(scratch, kRecordLast);
  AwaitRotations(scratch, run, 1);
  run.Ask("leak");
  AwaitReplacement(run, 1, 1);
  run.Ask("leak");
  AwaitReplacement(run, 1, 2);
  AwaitRotations(scratch, run, 2);
  const RunResult original = run.Finish(2);
  REQUIRE(original.reports.size() == 1);
  CHECK(std::distance(fs::directory_iterator(scratch.state() / "mvx"), {}) == 2);

  const Json& report = original.reports.front();
  const RunResult replay = Replay(scratch, {}, report.at("recording"));
  CHECK(CheckOneReport(replay, 1).at("signature") == report.at("signature"));
  CHECK(Replay(scratch, {"--layout", "same"}, report.at("recording")).outcome.status == 0);
}

TEST_CASE("a window goes through a promotion") {
  const Scratch scratch;
  Holder run(scratch, {"--record", kRecording, "--record-last", "64K", "--layout", "same"});
  run.Promote(1);
  AwaitRotations(scratch, run, 1);
  run.Promote(0);
  run.Finish(0);
  const RunResult replay = Replay(scratch);
  INFO(replay);
  CHECK(replay.outcome.status == 0);
  CHECK_THAT(replay.outcome.out, Catch::EndsWith("goodbye\n"));
}

TEST_CASE("a killed mvx leaves one file, which replays as far as it goes") {
  const Scratch scratch;
  Holder run(scratch, kRecordLast);
  AwaitRotations(scratch, run, 1);
  run.process().Signal(SIGKILL);
  const RunResult original = run.Wait();
  CHECK(std::distance(fs::directory_iterator(scratch.work()), {}) == 2);

  const RunResult replay = Replay(scratch);
  INFO(replay);
  CHECK(replay.reports.empty());
  CHECK_FALSE(replay.outcome.out.empty());
  CHECK_THAT(original.outcome.out, Catch::Contains(replay.outcome.out));
  CHECK_THAT(replay.outcome.err, Catch::Contains("cut short"));
}

TEST_CASE("--record-last is refused without a regular file") {
  const Scratch scratch;
  CheckRefusal(scratch.Run({Mvx(), "run", "--record-last", "1M", "--", "true"}));
  CheckRefusal(
      scratch.Run({Mvx(), "run", "--record", "/dev/null", "--record-last", "1M", "--", "true"}));
}

}  // namespace
}  // namespace mvx::test
