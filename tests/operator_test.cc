// What an operator's tools see of a run: its pids, its name and its health.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/nginx.h"
#include "tests/harness/promotion.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

const Words kThreePromotable = {"--variants", "3", "--failover", "on"};

TEST_CASE("nginx's pid file works after any promotions and drops") {
  AsEachUser([](const Scratch& scratch) {
    NginxSite site(scratch);
    MvxRun run(scratch, kThreePromotable, Nginx(scratch));
    site.AwaitReady(run);
    const pid_t pid = std::stoi(ReadFile(scratch.work() / "nginx.pid"));
    for (const size_t next : {1, 2}) {
      run.Promote(next);
      scratch.Output({Mvx(), "drop", std::to_string(next - 1)});
      CHECK(kill(pid, 0) == 0);
      site.Reload(run);
    }
    CHECK_THAT(ReadFile(fmt::format("/proc/{}/cmdline", pid)), Catch::StartsWith("nginx: master"));
    CHECK(run.Status().at("placeholders") == Json::array({pid}));
    scratch.Output(Nginx(scratch, {"-s", "quit"}));
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(result.outcome.status == 0);
    CHECK(result.summary.at("divergences") == 0);
    CHECK(AwaitDescendants());
  });
}

TEST_CASE("a signal to the first pid of a program with threads has its native effect") {
  const int signal = GENERATE(SIGTERM, SIGKILL);
  const Scratch scratch;
  MvxRun run(scratch, kThreePromotable,
             {"python3", "-uc",
              "import os, threading\n"
              "for _ in range(4): threading.Thread(target=threading.Event().wait).start()\n"
              "print(os.getpid()); input()"});
  const pid_t pid = std::stoi(run.process().ReadLine());
  run.Promote(1);
  scratch.Output({Mvx(), "drop", "0"});
  run.process().WaitUntil("the placeholder",
                          [&] { return run.Status().at("placeholders") == Json::array({pid}); });
  CHECK(std::filesystem::is_empty(fmt::format("/proc/{}/fd", pid)));
  kill(pid, signal);
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 128 + signal);
  CHECK(result.reports.empty());
  CHECK(AwaitDescendants());
}

TEST_CASE("the status tells whether a run is watched, and why not") {
  const Scratch scratch;
  const auto check = [&] { return scratch.Run({Mvx(), "status", "--check"}); };
  CheckRefusal(check());
  MvxRun run(scratch, Concat({kNewBuild, kNoRespawn, {"--record", "run.mvx"}}),
             {Program("talkative")});
  run.process().WaitUntil("a passing check", [&] { return check().status == 0; });
  const Json healthy = run.Status();
  CHECK(healthy.at("failover").at("ready") == true);
  CHECK(healthy.at("last_divergence").is_null());
  CHECK(healthy.at("recording").at("running") == true);
  CHECK(healthy.at("variants").at(1).at("build") == "BUILD=new " + Program("talkative"));

  run.process().Send("balance\n");
  run.process().WaitUntil("the report",
                          [&] { return run.Status().at("last_divergence").contains("report"); });
  const Outcome verdict = check();
  CHECK(verdict.status == 1);
  CHECK_THAT(verdict.out, Catch::Matches("not ok: no follower is in step[^\n]*\n"));
  CHECK_THAT(scratch.Output({Mvx(), "status"}),
             Catch::Contains("failover is not ready: there is no follower") &&
                 Catch::Contains("balance: 900") && Catch::Contains("the recording \"run.mvx\""));
  CHECK_THAT(scratch.Output({Mvx(), "status", "--prometheus"}),
             Catch::Contains("mvx_failover_bar_info{") && Catch::Contains("mvx_recording_bytes{") &&
                 Catch::Contains("mvx_last_divergence_timestamp_seconds{"));
}

TEST_CASE("the check fails for a stopped follower") {
  const Scratch scratch;
  const auto check = [&] { return scratch.Run({Mvx(), "status", "--check"}); };
  MvxRun run(scratch, {"--record", "run.mvx", "--stall-timeout", "0.3"}, {Program("talkative")});
  run.process().Send("hello\n");
  run.process().ReadUntil("done\n");
  const pid_t follower = run.AwaitOnlyProcess(1);
  kill(follower, SIGSTOP);
  run.process().Send("hello\n");
  run.process().WaitUntil("a failing check", [&] { return check().status == 1; });
  kill(follower, SIGCONT);
  run.process().WaitUntil("a passing check", [&] { return check().status == 0; });
}

TEST_CASE("the check fails for a recording that has stopped") {
  const Scratch scratch;
  MvxRun run(scratch, {"--record", "run.mvx", "--record-limit", "100K"}, {Program("talkative")});
  run.process().WaitUntil("a failing check", [&] {
    return scratch.Run({Mvx(), "status", "--check"}).out.starts_with("not ok: the recording");
  });
}

TEST_CASE("each metric in the example alerts exists") {
  const Scratch scratch;
  MvxRun run(scratch, {"--record", "run.mvx"}, {Program("talkative")});
  run.process().Send("hello\n");
  run.process().ReadUntil("done\n");
  const std::string metrics = scratch.Output({Mvx(), "status", "--prometheus"});
  const std::string alerts = ReadFile(Example("alerts.yml"));
  int count = 0;
  for (size_t at = alerts.find("mvx_"); at != std::string::npos;
       at = alerts.find("mvx_", at + 1), ++count) {
    const size_t end = alerts.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at);
    CHECK_THAT(metrics, Catch::Contains("# TYPE " + alerts.substr(at, end - at) + " "));
  }
  CHECK(count > 5);
}

TEST_CASE(
    "a run gives up its name when its main process has ended, but not when that is a daemon's "
    "parent") {
  const Scratch scratch;
  const auto start_another = [&] {
    return scratch.Run({Mvx(), "run", "--name", "web", "--", "true"});
  };
  // The first shell leaves a daemon, and that a session which lasts until its input ends.
  MvxRun run(
      scratch, {"--name", "web"},
      {"sh", "-c", R"(exec 3<&0; sh -c 'trap "exit 0" TERM; cat <&3 & echo ready; wait' &)"});
  run.process().ReadUntil("ready\n");
  run.process().WaitUntil("the daemon", [&] { return run.Leader().at("pids").size() == 2; });
  CheckRefusal(start_another());

  scratch.Output({Mvx(), "kill", "--name", "web"});
  run.process().WaitUntil("its end", [&] {
    return scratch.Run({Mvx(), "status", "--check", "--name", "web"}).status == kFailureStatus;
  });
  CHECK(start_another().status == 0);
  CHECK(run.Status().at("main_process_ended") == true);
  CHECK(scratch.Run({Mvx(), "status", "--check"}).status == 1);
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
}

}  // namespace
}  // namespace mvx::test
