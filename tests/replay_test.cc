// A recorded run replays later, from the file alone and with no effect on the world.
#include <fmt/core.h>
#include <sys/socket.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback_socket.h"
#include "tests/harness/nginx.h"
#include "tests/harness/recording.h"
#include "tests/harness/redis.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

using Catch::Contains;

constexpr std::chrono::seconds kNoWait{0};

std::string CopyProgram(const Scratch& scratch, const std::string& name) {
  return scratch.Write(name, ReadFile(Program(name)), 0755);
}

// `mvx replay`, with stdout and stderr as one stream.
Words MergedReplay(const Words& options = {}) {
  return Concat({{"sh", "-c", R"(exec "$@" 2>&1)", "sh", Mvx(), "replay", kRecording}, options});
}

std::vector<fs::path> OtherFiles(const Scratch& scratch) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(scratch.work())) {
    if (entry.path().filename() != kRecording) files.push_back(entry.path());
  }
  return files;
}

// The replay needs none of the run's files, and makes none.
void CheckReplaysWithoutFiles(const Scratch& scratch, const RunResult& original) {
  for (const fs::path& file : OtherFiles(scratch)) fs::remove_all(file);
  CheckReplays(scratch, original);
  CHECK(OtherFiles(scratch).empty());
}

void CheckReplaysInEveryMode(const Words& program, int status = 0) {
  CAPTURE(program);
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult original = Record(scratch, program, status, Options(mode));
    REQUIRE(!original.outcome.out.empty());
    CheckReplays(scratch, original, Options(mode));
  });
}

TEST_CASE("signals replay") {
  CheckReplaysInEveryMode({Program(GENERATE(as<std::string>(), "delivery_point", "faults",
                                            "nested_handlers", "queued_signals"))});
}

TEST_CASE("threads replay") {
  CheckReplaysInEveryMode(
      {Program(GENERATE(as<std::string>(), "data_race", "exec_from_thread", "fork_from_thread",
                        "signal_to_thread", "spin_on_flag"))});
}

TEST_CASE("process trees replay") {
  CheckReplaysInEveryMode(
      {Program(GENERATE(as<std::string>(), "exec_inheritance", "killed_children", "waiting"))});
}

TEST_CASE("shared memory replays") {
  CheckReplaysInEveryMode({Program(
      GENERATE(as<std::string>(), "growing_mapping", "racing_processes", "unrelated_mappers"))});
}

TEST_CASE("a replay ends with the program's status") {
  CheckReplaysInEveryMode({Program("orphan")}, 3);
  CheckReplaysInEveryMode({Program("dies"), "fault"}, 128 + SIGSEGV);
  CheckReplaysInEveryMode({Program("dies"), "kill"}, 128 + SIGKILL);
}

TEST_CASE("a run with a follower can be recorded, and replayed more than once") {
  const Scratch scratch;
  const RunResult original = RunUnderMvx(scratch, {"--record", kRecording}, {Program("data_race")});
  CheckFollowersKeptUp(original);
  CheckReplays(scratch, original);
  CheckReplays(scratch, original, {"--no-rewrite"});
}

TEST_CASE("a replay prints in the original order across processes") {
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, {Program("alternating_writers")}));
  CHECK(scratch.Output(MergedReplay()) == NumbersUpTo(400));
}

TEST_CASE("a replay prints what went to the real stdout and stderr, by any descriptor") {
  const Scratch scratch;
  const RunResult original = Record(scratch, {"bash", "-euc", R"(
    echo hidden > file
    echo piped | tr a-z A-Z
    echo error >&2
    exec 7>&1 > file
    echo hidden
    echo saved >&7)"});
  CHECK(original.outcome.out == "PIPED\nsaved\n");
  CheckReplaysWithoutFiles(scratch, original);
}

TEST_CASE("a recording holds the executable and its libraries") {
  const Scratch scratch;
  const std::string library = CopyProgram(scratch, "libgreeting1.so");
  const RunResult original = Record(scratch, {CopyProgram(scratch, "greeting")});
  // As in a package upgrade.
  WriteFile(library, ReadFile(Program("libgreeting3.so")));
  CheckReplays(scratch, original);
  CheckReplaysWithoutFiles(scratch, original);
}

TEST_CASE("nginx under load replays without its files") {
  const Scratch scratch;
  NginxSite site(scratch);
  MvxRun run(scratch, kRecordAlone, Nginx(scratch));
  site.AwaitReady(run);
  HttpLoad load = site.StartLoad(kTimeLimit);
  load.AwaitRequests(site.access_log(), 10000);
  site.Reload(run);
  load.AwaitRequests(site.access_log(), 10000);
  CHECK(load.Stop().failed == 0);
  scratch.Output(Nginx(scratch, {"-s", "quit"}));
  const RunResult original = run.Wait();
  CHECK(original.outcome.status == 0);
  CheckReplaysWithoutFiles(scratch, original);
}

TEST_CASE("a threaded Redis replays without its files") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, kRecordAlone,
             redis.Server({"--io-threads", "2", "--io-threads-do-reads", "yes"}));
  redis.AwaitReady(run.process());
  redis.Increment(1000);
  redis.CheckSavesInBackground(run.process());
  CHECK(redis.Ask({"get", Redis::kCounter}) == "1000");
  redis.Ask({"shutdown"});
  const RunResult original = run.Wait();
  CHECK(original.outcome.status == 0);
  CheckReplaysWithoutFiles(scratch, original);
}

TEST_CASE("make -j2 replays without its sources") {
  const Scratch scratch;
  scratch.Write("main.c", "int Answer(void);\nint main(void) { return Answer() != 42; }\n");
  scratch.Write("answer.c", "int Answer(void) { return 42; }\n");
  scratch.Write("Makefile", "check: main\n\t./main && echo built\nmain: main.o answer.o\n");
  const RunResult original = Record(scratch, {"make", "-j2"});
  CHECK_THAT(original.outcome.out, Catch::EndsWith("\nbuilt\n"));
  CheckReplaysWithoutFiles(scratch, original);
}

TEST_CASE("a live divergence comes back in replay with the same signature") {
  const auto [program, follower] = GENERATE(table<Words, Words>({
      {{Program("prints_pointer")}, {}},
      {{Program("follower_differs"), "call"}, {}},
      {{Program("follower_differs"), "crash"}, {}},
      {{Program("follower_differs"), "data", "in-child"}, {}},
      {{Program("three_steps")}, kNewBuild},
  }));
  const Scratch scratch;
  const Json live = CheckOneReport(
      RunUnderMvx(scratch, Concat({{"--record", kRecording}, follower}), program), 1);
  const Json replayed = CheckOneReport(Replay(scratch, follower), 1);
  CAPTURE(live, replayed);
  CHECK(replayed.at("kind") == live.at("kind"));
  CHECK(replayed.at("signature") == live.at("signature"));
}

TEST_CASE("a program that prints an address replays under the same layout") {
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, {Program("prints_pointer")}), {"--layout", "same"});
}

TEST_CASE("a replay takes rules") {
  const Scratch scratch;
  const RunResult original = Record(scratch, {Program("three_steps")});
  const RunResult replay =
      Replay(scratch, Concat({kNewBuild, {"--rules", DataFile("three_steps.toml")}}));
  CheckAllAgreed(replay);
  CHECK(replay.outcome.out == original.outcome.out);
  CHECK(replay.variant(1).at("rule_hits").at("build") == 1);
}

TEST_CASE("a replay can try another library or executable") {
  const Scratch scratch;
  const std::string library = Program("libgreeting1.so");
  Record(scratch, {Program("greeting")});
  CheckAllAgreed(Replay(scratch, {"--replace", library + "=" + Program("libgreeting2.so")}));
  CheckOneReport(Replay(scratch, {"--replace", library + "=" + Program("libgreeting3.so")}), 1);

  Record(scratch, {"/bin/echo", "hello"});
  CheckAllAgreed(Replay(scratch, Follower({"printf", "hello\\n"})));
  CheckOneReport(Replay(scratch, Follower({"printf", "goodbye\\n"})), 1);
}

TEST_CASE("a follower that hangs in replay is reported") {
  const Scratch scratch;
  Record(scratch, {Program("three_steps")});
  const RunResult replay = Replay(scratch, {"--follower", "BUILD=stuck", "--stall-timeout", "1"});
  CHECK(CheckOneReport(replay, 1).at("kind") == "stall");
}

TEST_CASE("a replay changes no file, makes no connection and sends no signal") {
  const Scratch scratch;
  Process bystander = scratch.Start({Program("awaits_signal")});
  const std::string pid = bystander.ReadLine();
  const fs::path old_file = scratch.Write("old", "data");
  const std::string script = R"(echo > new; rm old; : > "/dev/tcp/127.0.0.1/$1"; kill -USR1 "$2")";

  int port = 0;
  RunResult original;
  {
    LoopbackSocket listener(SOCK_STREAM, 0);
    port = listener.Bind();
    listener.Listen();
    original = Record(scratch, {"bash", "-euc", script, "bash", std::to_string(port), pid});
    REQUIRE(listener.IsReadableWithin(kTimeLimit));
  }
  REQUIRE(bystander.ReadLine() == fmt::format("signal {}", SIGUSR1));
  REQUIRE(fs::remove(scratch.work() / "new"));
  scratch.Write("old", "data");

  LoopbackSocket listener(SOCK_STREAM, port);
  listener.Bind();
  listener.Listen();
  const RunResult replay = Replay(scratch);
  INFO(replay);
  CHECK(replay.outcome.status == 0);
  CheckFollowersKeptUp(replay);
  CHECK(OtherFiles(scratch) == std::vector{old_file});
  CHECK(!listener.IsReadableWithin(kNoWait));
  bystander.Signal(SIGTERM);
  CHECK(bystander.ReadLine() == fmt::format("signal {}", SIGTERM));
}

// The program acts only as a follower, so only in the replay. security_test shows that its calls
// work where nothing confines it.
void ReplayEscape(const Scratch& scratch, const std::string& action, const std::string& target) {
  Record(scratch, {Program("goes_around_monitor"), action, target});
  const RunResult replay = Replay(scratch);
  INFO(replay);
  // A forbidden call may fail, or end the follower.
  if (replay.reports.empty()) {
    CHECK(replay.outcome.status == 0);
    CheckFollowersKeptUp(replay);
  } else {
    CHECK(replay.outcome.status == kDivergedStatus);
    CHECK(replay.reports.front().at("kind") == "crash");
  }
}

TEST_CASE("recorded code that goes around the monitor cannot change a file") {
  const std::string action = GENERATE("create", "write", "truncate", "open-truncate", "chmod",
                                      "fchmod", "rename", "unlink");
  CAPTURE(action);
  const Scratch scratch;
  const fs::path old_file = scratch.Write("old", "data", 0644);
  ReplayEscape(scratch, action, action == "create" ? scratch.work() / "new" : old_file);
  REQUIRE(OtherFiles(scratch) == std::vector{old_file});
  CHECK(ReadFile(old_file) == "data");
  CHECK(fs::status(old_file).permissions() == fs::perms{0644});
}

TEST_CASE("recorded code that goes around the monitor cannot connect or send") {
  const std::string action = GENERATE("connect", "send");
  CAPTURE(action);
  LoopbackSocket peer(action == "connect" ? SOCK_STREAM : SOCK_DGRAM, 0);
  const int port = peer.Bind();
  if (action == "connect") peer.Listen();
  ReplayEscape(Scratch(), action, std::to_string(port));
  CHECK(!peer.IsReadableWithin(kNoWait));
}

TEST_CASE("recorded code that goes around the monitor cannot signal another process") {
  const std::string action = GENERATE("kill", "tgkill");
  CAPTURE(action);
  const Scratch scratch;
  Process bystander = scratch.Start({"cat"});
  bystander.Send("ready\n");
  REQUIRE(bystander.ReadLine() == "ready");
  ReplayEscape(scratch, action, std::to_string(bystander.pid()));
  bystander.CloseInput();
  CHECK(bystander.Wait().status == 0);
}

TEST_CASE("on a terminal a replay shows its progress, and control characters as text") {
  const Scratch scratch;
  const std::string set_title = "\033]0;title\a";
  CheckReplays(scratch, Record(scratch, {"echo", set_title}));

  const Outcome shown =
      scratch.Start({Mvx(), "replay", kRecording}, kTimeLimit, Streams::kTerminal).Wait();
  INFO(shown);
  CHECK(shown.status == 0);
  CHECK_THAT(shown.out, Contains("%") && Contains("]0;title"));
  CHECK_THAT(shown.out, !Contains("\033]") && !Contains("\a"));
}

TEST_CASE("gdb finds a stopped replay at the program's call") {
  // The thousand calls of ManyCalls come after fewer than 500 others.
  const auto [options, function, status] = GENERATE(table<Words, std::string, int>({
      {{"--gdb", "write:2"}, "SecondStep", 0},
      {{"--gdb", "500"}, "ManyCalls", 0},
      {Concat({{"--gdb", "divergence"}, kNewBuild}), "ThirdStep", kDivergedStatus},
  }));
  CAPTURE(options);
  const Scratch scratch;
  const std::string program = CopyProgram(scratch, "three_steps");
  Record(scratch, {program});
  if (status == 0) fs::remove(program);

  Process replay = scratch.Start(MergedReplay(options));
  replay.ReadUntil("mvx: stopped ");
  replay.ReadUntil("\ngdb ");
  const Outcome gdb = scratch.Run({"sh", "-c", "gdb " + replay.ReadLine() + " -batch -ex bt"});
  INFO(gdb);
  CHECK_THAT(gdb.out, Contains(function) && Contains("main"));

  const Outcome outcome = replay.Wait();
  INFO(outcome);
  CHECK(outcome.status == status);
  if (status == 0) CHECK_THAT(outcome.out, Catch::EndsWith("third: old\n"));
}

TEST_CASE("gdb finds a replay of a crash where it crashes") {
  const auto [input, signal, expected] = GENERATE(table<std::string, int, std::string>({
      {"n", SIGSEGV, "#0  write_null"},
      {"j", SIGSEGV, "SIGSEGV"},
      {"a", SIGABRT, "in fail_check"},
  }));
  const Scratch scratch;
  Record(scratch, {Program("planted_O0"), scratch.Write("input", input + "1")}, 128 + signal);

  Process replay = scratch.Start(MergedReplay({"--gdb"}));
  replay.ReadUntil("\ngdb ");
  const Outcome gdb = scratch.Run({"sh", "-c", "gdb " + replay.ReadLine() + " -batch -ex bt"});
  INFO(gdb);
  CHECK_THAT(gdb.out, Contains(expected) && Contains("in main"));
  CHECK(replay.Wait().status == 128 + signal);
}

TEST_CASE("a place for gdb that makes no sense is refused") {
  const Scratch scratch;
  Record(scratch, {"echo", "hello"});
  for (const char* place : {"no_such_call", "write:x", "write:0"}) {
    CheckRefusal(Replay(scratch, {"--gdb", place}).outcome);
  }
}

}  // namespace
}  // namespace mvx::test
