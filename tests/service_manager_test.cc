// What systemd expects of a service, and what it does to one. ./dev test-systemd uses the real one.
#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

using Catch::Contains;

TEST_CASE("the manager hears the first process as the main one, and no other") {
  const Words options = GENERATE(Words{}, Words{"--detach"}, Words{"--variants", "3"}, kNewBuild);
  AsEachUser([&](const Scratch& scratch) {
    const Words manager = {Program("service_manager")};
    const std::string native = scratch.Output(Concat({manager, {Program("notifies")}}));
    REQUIRE(native == "main: READY=1\nmain: WATCHDOG=1\nother: STATUS=working\nmain: STOPPING=1\n");
    const RunResult result =
        WrappedRun(scratch, manager, Concat({{"run"}, options}), {Program("notifies")}).Finish();
    CHECK(result.outcome.out == native);
    CheckAllAgreed(result);
  });
}

TEST_CASE("--detach returns with the first process, and the daemon stays under watch") {
  AsEachUser([](const Scratch& scratch) {
    scratch.Output({"mkfifo", "gate"});
    const Outcome started =
        scratch.Run({Mvx(), "run", "--detach", "--summary", "summary.json", "--", "sh", "-c",
                     "echo started; (exec >&- 2>&-; exec cat gate >passed) & exit 3"});
    CHECK(started.status == 3);
    CHECK(started.out == "started\n");
    const Json status = Json::parse(scratch.Output({Mvx(), "status", "--json"}));
    CHECK(status.at("variants").at(1).at("state") == "running");

    scratch.Output({"sh", "-c", "echo text >gate"});
    CHECK(AwaitDescendants());
    CHECK(ReadFile(scratch.work() / "passed") == "text\n");
    CHECK(Json::parse(ReadFile(scratch.work() / "summary.json")).at("divergences") == 0);
  });
}

TEST_CASE("--detach changes nothing for a program that leaves no daemon") {
  const Scratch scratch;
  CheckOneReport(RunUnderMvx(scratch, {"--detach"}, {Program("prints_pointer")}), 1);
  CheckRefusal(scratch.Run({Mvx(), "run", "--detach", "--", "./missing"}), 127);

  const int signal = GENERATE(SIGTERM, SIGKILL);
  MvxRun run(scratch, {"--detach"}, {"sh", "-c", "echo ready; exec cat"});
  REQUIRE(run.process().ReadLine() == "ready");
  run.process().Signal(signal);
  const Outcome ended = run.process().Wait();
  CHECK(ended.killed_by_signal);
  CHECK(ended.status == 128 + signal);
  CHECK(AwaitDescendants());
}

TEST_CASE("mvx does without the calls that a hardened unit kills for") {
  const Words options = GENERATE(Words{}, Words{"--failover", "on"});
  const Scratch scratch;
  const std::string script =
      "ulimit -n 500; dd if=/dev/zero bs=1 count=300000 status=none | wc -c; cat";
  WrappedRun run(scratch, {Program("hardened"), "strict"}, Concat({{"run"}, options}),
                 {"bash", "-c", script});
  REQUIRE(run.process().ReadLine() == "300000");
  if (!options.empty()) scratch.Output({Mvx(), "promote", "1"});
  const RunResult result = run.Finish();
  CheckAllAgreed(result);
  CHECK(result.variant(1).at("confined") == options.empty());
}

TEST_CASE("mvx and its doctor say which calls a filter has to allow") {
  const Scratch scratch;
  const Outcome refusal =
      scratch.Run({Program("hardened"), "too-strict", Mvx(), "run", "--", "true"});
  CheckRefusal(refusal);
  CHECK_THAT(refusal.err, Contains("SystemCallFilter=memfd_create"));
  const Outcome unfit = scratch.Run({Program("hardened"), "too-strict", Mvx(), "doctor"});
  CHECK(unfit.status == kFailureStatus);
  CHECK_THAT(unfit.out, Contains("SystemCallFilter=memfd_create"));
  CHECK_THAT(scratch.Output({Program("hardened"), "strict", Mvx(), "doctor"}),
             Contains("sched_setattr") && Contains("mvx can run"));
}

}  // namespace
}  // namespace mvx::test
