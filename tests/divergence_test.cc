// Variants that really differ are caught, reported and dealt with as the options say.
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <set>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// Checks that variant 1 diverged, once, and returns the report.
Json OnlyReport(const RunResult& result, int status = kDivergedStatus) {
  CHECK(result.outcome.status == status);
  CHECK_THAT(result.outcome.err, Catch::StartsWith("mvx:"));
  REQUIRE(result.summary.is_object());
  CHECK(result.summary.at("divergences") == 1);
  REQUIRE(result.reports.size() == 1);
  const Json& report = result.reports.front();
  CHECK(report.at("format") == 1);
  CHECK(report.at("variant") == 1);
  return report;
}

// For runs with kNoRespawn. In others, the state may be that of a replacement.
void CheckLeaderFinishedAlone(const RunResult& result) {
  CHECK_THAT(result.outcome.out, Catch::EndsWith("finished\n"));
  CHECK(result.variant(0).at("state") == "exited");
  const std::set<std::string> ended_early = {"diverged", "dropped", "crashed"};
  CHECK(ended_early.contains(result.variant(1).at("state").get<std::string>()));
  CHECK(AwaitDescendants());
}

Words Differs(const std::string& way) { return {Program("follower_differs"), way}; }

TEST_CASE("a printed pointer is reported") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode, kNoRespawn), {Program("prints_pointer")});
    INFO(result);
    const Json report = OnlyReport(result);
    CHECK(report.at("kind") == "data");
    CHECK(report.at("leader").at("call") == "write");
    CHECK(report.at("follower").at("call") == "write");
    CHECK(result.variant(1).at("state") == "diverged");
    CHECK_THAT(result.outcome.out, Catch::Matches("the object is at 0x[0-9a-f]+\n"));
  });
}

TEST_CASE("a printed pointer agrees under the same layout and is still random") {
  std::set<std::string> outputs;
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    for (int run = 0; run < 3; ++run) {
      const RunResult result =
          RunUnderMvx(scratch, Options(mode, {"--layout", "same"}), {Program("prints_pointer")});
      INFO(result);
      CHECK(result.outcome.status == 0);
      CHECK(result.outcome.err.empty());
      CheckFollowersKeptUp(result);
      outputs.insert(result.outcome.out);
    }
  });
  CHECK(outputs.size() > 1);
}

TEST_CASE("each kind of difference is told apart") {
  struct Difference {
    std::string way;
    std::string kind;
  };
  const Difference difference = GENERATE(values<Difference>({
      {"call", "call"},
      {"arguments", "arguments"},
      {"data", "data"},
      {"vector", "data"},
      {"message", "data"},
      {"crash", "crash"},
  }));
  const Words where = GENERATE(Words{}, Words{"in-child"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode, kNoRespawn), Concat({Differs(difference.way), where}));
    INFO(result);
    CHECK(OnlyReport(result).at("kind") == difference.kind);
    CheckLeaderFinishedAlone(result);
  });
}

TEST_CASE("a difference is found on the follower's fast path") {
  const auto difference = GENERATE(table<std::string, std::string, std::string>({
      {"call", "call", "getgid"},
      {"number", "arguments", "lseek"},
      {"descriptor", "arguments", "write"},
      {"length", "data", "write"},
      {"pointer", "arguments", "fstat"},
      {"path", "arguments", "openat"},
      {"offset", "arguments", "sendfile"},
      {"option", "arguments", "setsockopt"},
      {"block", "data", "write"},
      {"word", "data", "write"},
      {"byte", "data", "write"},
      {"segment", "data", "writev"},
      {"longer-vector", "arguments", "writev"},
      {"shorter-vector", "arguments", "writev"},
  }));
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const auto& [way, kind, call] = difference;
    MvxRun run(scratch, Options(mode), {Program("differs_in_hot_call"), way});
    REQUIRE(run.process().ReadLine() == "ready");
    // It takes one only if the whole record is there.
    const pid_t follower = run.AwaitOnlyProcess(1);
    SignalDescendant(follower, SIGSTOP);
    run.process().CloseInput();
    REQUIRE(run.process().ReadLine() == "finished");
    SignalDescendant(follower, SIGCONT);

    const RunResult result = run.Wait();
    INFO(result);
    const Json report = OnlyReport(result);
    CHECK(report.at("kind") == kind);
    CHECK(report.at("leader").at("call") == call);
  });
}

TEST_CASE("another exit status is reported") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result = RunUnderMvx(scratch, Options(mode), Differs("exit"));
    INFO(result);
    CHECK(OnlyReport(result).at("kind") == "exit");
  });
}

TEST_CASE("a crash of the leader alone is reported") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    if (mode.failover) return Skip("with failover the follower takes over");
    const RunResult result = RunUnderMvx(scratch, Options(mode), Differs("leader-crash"));
    INFO(result);
    CHECK(OnlyReport(result).at("kind") == "crash");
    CHECK(result.variant(0).at("state") == "crashed");
    CHECK(result.outcome.out.empty());
  });
}

TEST_CASE("the first differing byte is found") {
  const auto [way, offset] = GENERATE(
      table<std::string, int>({{"data", 17}, {"vector", 5}, {"huge-data", (40 << 20) - 1}}));
  const RunResult result = RunUnderMvx(Scratch(), kNoRespawn, Differs(way));
  INFO(result);
  CHECK(OnlyReport(result).at("first_difference") == offset);
  CheckLeaderFinishedAlone(result);
}

TEST_CASE("a follower's differing call has no effect") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result = RunUnderMvx(scratch, Options(mode), Differs("path"));
    INFO(result);
    CHECK(OnlyReport(result).at("follower").at("call") == "openat");
    CHECK(fs::exists(scratch.work() / "leader"));
    CHECK(!fs::exists(scratch.work() / "follower"));
  });
}

TEST_CASE("a signature names the bug and not the run") {
  const auto signature_of = [](const std::string& way) {
    return OnlyReport(RunUnderMvx(Scratch(), {}, Differs(way))).at("signature").get<std::string>();
  };
  const std::string signature = signature_of("data");
  CHECK(signature_of("data") == signature);
  CHECK(signature_of("call") != signature);
}

TEST_CASE("every follower that differs is reported") {
  const RunResult result = RunUnderMvx(Scratch(), {"--variants", "4"}, Differs("data"));
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.summary.at("divergences") == 3);
  std::multiset<int> reported;
  for (const Json& report : result.reports) reported.insert(report.at("variant").get<int>());
  CHECK(reported == std::multiset{1, 2, 3});
}

TEST_CASE("a divergence can stop the run") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    // The input stays open, so only mvx can end the leader.
    MvxRun run(scratch, Options(mode, {"--on-divergence", "stop"}), Differs("data"));
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(OnlyReport(result).at("kind") == "data");
    CHECK(result.outcome.out.empty());
    CHECK(AwaitDescendants());
  });
}

TEST_CASE("the status after a divergence can be chosen") {
  const auto [option, status] = GENERATE(table<std::string, int>({{"42", 42}, {"0", 9}}));
  const RunResult result = RunUnderMvx(Scratch(), {"--divergence-exit-code", option},
                                       {"sh", "-c", "\"$0\"; exit 9", Program("prints_pointer")});
  INFO(result);
  CHECK(OnlyReport(result, status).at("kind") == "data");
}

TEST_CASE("the report folder is made on the first report and is private") {
  const Scratch scratch;
  const fs::path folder = scratch.work() / "reports";
  CHECK(RunUnderMvx(scratch, {"--report-dir", folder}, {"true"}).outcome.status == 0);
  CHECK(!fs::exists(folder));

  const RunResult result = RunUnderMvx(scratch, {"--report-dir", folder}, Differs("data"));
  INFO(result);
  CHECK(result.reports.empty());
  CHECK(ReadReports(folder).size() == 1);
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
}

TEST_CASE("a follower that is killed or stopped is reported and the leader finishes") {
  const auto fate = GENERATE(table<int, std::string>({{SIGKILL, "crash"}, {SIGSTOP, "stall"}}));
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const auto& [signal, kind] = fate;
    MvxRun run(scratch, Options(mode, Concat({kNoRespawn, {"--stall-timeout", "1"}})),
               {Program("fills_ring")});
    REQUIRE(run.process().ReadLine() == "ready");
    SignalDescendant(run.AwaitOnlyProcess(1), signal);
    run.process().CloseInput();

    const RunResult result = run.Wait();
    INFO(result);
    CHECK(OnlyReport(result).at("kind") == kind);
    CheckLeaderFinishedAlone(result);
  });
}

TEST_CASE("other followers carry on when one is killed") {
  const Scratch scratch;
  MvxRun run(scratch, Concat({kNoRespawn, {"--variants", "3"}}), {Program("fills_ring")});
  REQUIRE(run.process().ReadLine() == "ready");
  SignalDescendant(run.AwaitOnlyProcess(1), SIGKILL);
  run.process().CloseInput();

  const RunResult result = run.Wait();
  INFO(result);
  CHECK(OnlyReport(result).at("kind") == "crash");
  CheckLeaderFinishedAlone(result);
  CHECK(result.variant(2).at("state") == "exited");
  CHECK(result.variant(2).at("calls") == result.variant(0).at("calls"));
}

TEST_CASE("a follower that hangs does not keep mvx after the leader's end") {
  const Scratch scratch;
  const RunResult result =
      RunUnderMvx(scratch, Concat({kNoRespawn, {"--stall-timeout", "1"}}), Differs("hang"));
  INFO(result);
  CHECK(OnlyReport(result).at("kind") == "stall");
  CheckLeaderFinishedAlone(result);
}

}  // namespace
}  // namespace mvx::test
