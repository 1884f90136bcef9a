// The mvx command as a user or a script sees it.
#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

// These two drive the program awaits_signal.
pid_t ReadPid(MvxRun& run) { return std::stoi(run.process().ReadLine()); }

void Terminate(MvxRun& run, int status = 0) {
  run.process().Signal(SIGTERM);
  CHECK(run.process().ReadLine() == "signal " + std::to_string(SIGTERM));
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == status);
  CHECK(result.outcome.err.empty());
  CheckFollowersKeptUp(result);
}

TEST_CASE("bad usage gets one line and 125") {
  const Words arguments = GENERATE(values<Words>({
      {"frobnicate"},
      {"run"},
      {"run", "--"},
      {"run", "--frobnicate", "--", "echo"},
      {"run", "--variants"},
      {"run", "--variants", "0", "--", "echo"},
      {"run", "--variants", "17", "--", "echo"},
      {"run", "--variants", "two", "--", "echo"},
      {"run", "--layout", "sideways", "--", "echo"},
      {"run", "--on-divergence", "panic", "--", "echo"},
      {"run", "--stall-timeout", "-1", "--", "echo"},
      {"run", "--divergence-exit-code", "256", "--", "echo"},
      {"status", "--frobnicate"},
  }));
  CheckRefusal(Scratch().Run(Concat({{Mvx()}, arguments})), kFailureStatus);
}

TEST_CASE("help lists the commands") {
  const Outcome help = Scratch().Run({Mvx(), "--help"});
  CHECK(help.status == 0);
  CHECK_THAT(help.out,
             Catch::Contains("run") && Catch::Contains("status") && Catch::Contains("doctor"));
}

TEST_CASE("a program that cannot run gets one line and the status that env gives") {
  const std::string program = GENERATE("missing", "./missing", "./plain", "/", "./orphaned-script");
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    scratch.Write("plain", "#!/bin/sh\n");
    scratch.Write("orphaned-script", "#!./missing\n", 0755);
    const int status = scratch.Run({"env", program}).status;
    REQUIRE((status == 126 || status == 127));
    const Outcome outcome = RunUnderMvx(scratch, Options(mode), {program}).outcome;
    CheckRefusal(outcome, status);
    CHECK_THAT(outcome.err, Catch::Contains(program));
  });
}

TEST_CASE("a kernel without Syscall User Dispatch gets one line and 125") {
  const Outcome outcome =
      Scratch().Run({Program("without_call"), "dispatch", Mvx(), "run", "--", "echo"});
  CheckRefusal(outcome, kFailureStatus);
  CHECK_THAT(outcome.err, Catch::Contains("Syscall User Dispatch"));
}

TEST_CASE("mvx works where io_uring is forbidden") {
  const Scratch scratch;
  const Outcome outcome = scratch.Run({Program("without_call"), "io_uring", Mvx(), "run",
                                       "--summary", "summary", "--", Program("prints_pointer")});
  INFO(outcome);
  CHECK(outcome.status == kDivergedStatus);
  CHECK(Json::parse(ReadFile(scratch.work() / "summary")).at("divergences") == 1);
  CHECK(ReadReports(scratch.state()).size() == 1);
}

TEST_CASE("doctor describes the machine") {
  const Scratch scratch;
  const Outcome healthy = scratch.Run({Mvx(), "doctor"});
  INFO(healthy);
  CHECK(healthy.status == 0);
  CHECK_THAT(healthy.out, Catch::Contains("Syscall User Dispatch") && Catch::Contains("io_uring") &&
                              Catch::Contains("CPUID"));

  const Outcome lacking = scratch.Run({Program("without_call"), "dispatch", Mvx(), "doctor"});
  CHECK_THAT(lacking.out, Catch::Contains("Syscall User Dispatch") && !Catch::Equals(healthy.out));
}

TEST_CASE("the exit status is the program's") {
  const auto [script, status] = GENERATE(table<std::string, int>(
      {{"exit 0", 0}, {"exit 42", 42}, {"exit 255", 255}, {"kill -USR1 $$", 128 + SIGUSR1}}));
  const Outcome outcome = Scratch().Run({Mvx(), "run", "--", "sh", "-c", script});
  INFO(outcome);
  CHECK(outcome.status == status);
  CHECK(outcome.killed_by_signal == script.starts_with("kill"));
  CHECK(outcome.err.empty());
}

TEST_CASE("the input and the environment are the program's") {
  const Scratch scratch;
  const std::string added = CanTrapCpuid() ? "" : "OPENSSL_ia32cap=~0x4000000000000000:~0x40000\n";
  CHECK(RunUnderMvx(scratch, {}, {"env"}).outcome.out == scratch.Run({"env"}).out + added);

  MvxRun run(scratch, {}, {"cat"});
  for (const std::string line : {"first", "second"}) {
    run.process().Send(line + "\n");
    CHECK(run.process().ReadLine() == line);
  }
  run.process().CloseInput();
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("signals to mvx or to the published pid reach the program") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), {Program("awaits_signal")});
    const pid_t published = ReadPid(run);
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH}) {
      for (const pid_t target : {run.process().pid(), published}) {
        SignalDescendant(target, signal);
        CHECK(run.process().ReadLine() == "signal " + std::to_string(signal));
      }
    }
    Terminate(run);
  });
}

TEST_CASE("a forwarded signal that is not handled ends the program") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), {"sh", "-c", "echo ready; read line"});
    REQUIRE(run.process().ReadLine() == "ready");
    run.process().Signal(SIGTERM);
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(result.outcome.status == 128 + SIGTERM);
    CheckFollowersKeptUp(result, 2, "crashed");
  });
}

TEST_CASE("a daemon is supervised") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), {Program("awaits_signal"), "daemon"});
    const pid_t daemon = ReadPid(run);
    CHECK(run.AwaitOnlyProcess(0) == daemon);
    Terminate(run, 7);
  });
}

TEST_CASE("killing mvx leaves no process behind") {
  const Words program =
      GENERATE(Words{Program("awaits_signal")}, Words{Program("awaits_signal"), "daemon"},
               Words{"sh", "-c", "sleep 1000 & echo started; while :; do :; done"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode, {"--variants", "3"}), program);
    run.process().ReadLine();
    run.process().Signal(SIGKILL);
    CHECK(run.process().Wait().status == 128 + SIGKILL);
    CHECK(AwaitDescendants());
  });
}

TEST_CASE("status describes a live run") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), {Program("awaits_signal")});
    const pid_t leader = ReadPid(run);
    const pid_t follower = run.AwaitOnlyProcess(1);
    CHECK(run.AwaitOnlyProcess(0) == leader);
    CHECK(follower != leader);

    const Json status = run.Status();
    INFO(status);
    CHECK(status.at("format") == 1);
    CHECK(status.at("divergences") == 0);
    REQUIRE(status.at("variants").size() == 2);
    CHECK(status.at("variants").at(0).at("calls") > 0);
    for (const int id : {0, 1}) {
      const Json& variant = status.at("variants").at(id);
      CHECK(variant.at("id") == id);
      CHECK(variant.at("role") == (id == 0 ? "leader" : "follower"));
      CHECK(variant.at("state") == "running");
      CHECK(variant.at("rule_hits").is_object());
      for (const char* count : {"calls", "slow_calls", "lag", "bytes_compared", "bytes_ignored"}) {
        CHECK(variant.at(count).is_number_unsigned());
      }
    }

    const Outcome text = scratch.Run({Mvx(), "status"});
    CHECK(text.status == 0);
    CHECK_THAT(text.out, Catch::Contains("leader") && Catch::Contains(std::to_string(leader)));
    CHECK_THAT(text.out, Catch::Contains("follower") && Catch::Contains(std::to_string(follower)));
    Terminate(run);
  });
}

TEST_CASE("status finds a run by its name") {
  const Scratch scratch;
  CheckRefusal(scratch.Run({Mvx(), "status"}), kFailureStatus);

  MvxRun first(scratch, {"--name", "first"}, {Program("awaits_signal")});
  MvxRun second(scratch, {"--name", "second"}, {Program("awaits_signal")});
  const auto leader_of = [&](const std::string& name) {
    const Json status = Json::parse(scratch.Output({Mvx(), "status", "--name", name, "--json"}));
    return status.at("variants").at(0).at("pids").at(0).get<pid_t>();
  };
  const pid_t first_pid = ReadPid(first);
  const pid_t second_pid = ReadPid(second);
  CHECK(leader_of("first") == first_pid);
  CHECK(leader_of("second") == second_pid);
  CheckRefusal(scratch.Run({Mvx(), "status"}), kFailureStatus);
  CheckRefusal(scratch.Run({Mvx(), "status", "--name", "third"}), kFailureStatus);
  CheckRefusal(scratch.Run({Mvx(), "run", "--name", "first", "--", "echo"}), kFailureStatus);

  Terminate(first);
  CHECK(second.AwaitOnlyProcess(0) == second_pid);
  Terminate(second);
}

TEST_CASE("a name is free as soon as its run has ended") {
  const Scratch scratch;
  const std::string restarts = "for i in $(seq 200); do $0 run --name web -- true || exit; done";
  const Outcome outcome = scratch.Run({"sh", "-c", restarts, Mvx()});
  CHECK(outcome.err.empty());
  CHECK(outcome.status == 0);
}

TEST_CASE("a killed run gives up its name") {
  const Scratch scratch;
  MvxRun killed(scratch, {"--name", "web"}, {Program("awaits_signal")});
  ReadPid(killed);
  killed.process().Signal(SIGKILL);
  killed.process().Wait();
  REQUIRE(AwaitDescendants());
  CheckRefusal(scratch.Run({Mvx(), "status"}), kFailureStatus);

  MvxRun next(scratch, {"--name", "web"}, {Program("awaits_signal")});
  const pid_t pid = ReadPid(next);
  CHECK(next.AwaitOnlyProcess(0) == pid);
  Terminate(next);
}

}  // namespace
}  // namespace mvx::test
