// The limits that the docs state, where the test of their topic does not meet them.
#include <linux/capability.h>
#include <sys/xattr.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/recording.h"
#include "tests/harness/text.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

using Catch::Contains;

void CheckMeets(const std::string& limit, const Words& options = {}, const Words& wrapper = {}) {
  const Scratch scratch;
  const RunResult result =
      WrappedRun(scratch, wrapper, Concat({{"run"}, options}), {Program("stated_limits"), limit})
          .Finish();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.out == "met\n");
  CheckFollowersKeptUp(result);
}

void CheckRefusedWith(const Outcome& outcome, const std::string& reason,
                      int status = kFailureStatus) {
  CheckRefusal(outcome, status);
  CHECK_THAT(outcome.err, Contains(reason));
}

Words Repeated(const Words& words, int times) {
  Words all;
  for (int i = 0; i < times; ++i) all = Concat({all, words});
  return all;
}

TEST_CASE("calls that cannot be replicated fail with the stated error") {
  CheckMeets(GENERATE("absent-calls", "unknown-requests", "shared-handlers", "requeue-pi"));
}

TEST_CASE("the 1,025th file cannot be mapped shared") { CheckMeets("shared-files"); }

TEST_CASE("the 16,385th thread cannot be made") {
  const Scratch scratch;
  const Words program = {Program("stated_limits"), "threads"};
  if (NumberAfter(scratch.Run(program).out + " 0", "") <= 16384)
    return Skip("this machine allows too few threads");
  Process run = scratch.Start(Concat({{Mvx(), "trace", "-c", "-o", "/dev/null", "--"}, program}),
                              4 * kTimeLimit);
  run.CloseInput();
  const Outcome outcome = run.Wait();
  INFO(outcome);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "16384 threads\nmet\n");
}

TEST_CASE("at its hard limit a program has four descriptors fewer, and execve needs three") {
  CheckMeets("descriptors", {}, {"prlimit", "--nofile=100"});
}

TEST_CASE("another build cannot open a 33rd descriptor of its own") {
  CheckAllAgreed(RunUnderMvx(Scratch(), kNewBuild, {Program("stated_limits"), "own-descriptors"}));
}

TEST_CASE("a program that sets the %gs base is ended, with the reason") {
  const Scratch scratch;
  const Words program = {Program("stated_limits"), "segment-base"};
  if (scratch.Run(program).status != 0) return Skip("there is no WRGSBASE");
  CheckRefusedWith(RunUnderMvx(scratch, {"--variants", "1"}, program).outcome, "%gs");
}

TEST_CASE("values that get around the monitor are reported") {
  const Scratch scratch;
  const Words program = {Program("stated_limits"), GENERATE("legacy-clock", "unasked-randomness")};
  if (scratch.Run(program).status != 0) return Skip("this machine lacks " + program[1]);
  CheckOneReport(RunUnderMvx(scratch, {}, program), 1);
}

TEST_CASE("a write to a large mapped file from outside the run is reported") {
  const Scratch scratch;
  MvxRun run(scratch, {}, {Program("stated_limits"), "outside-writer"});
  REQUIRE(run.process().ReadLine() == "mapped");
  scratch.Output({"sh", "-c", "printf new 1<>mapped"});
  run.process().Send("x");
  run.process().CloseInput();
  CHECK(CheckOneReport(run.Wait(), 1).at("kind") == "data");
}

TEST_CASE("a program runs without its file capabilities") {
  const Scratch scratch;
  const std::string grep = scratch.Write("grep", ReadFile("/bin/grep"), 0755);
  vfs_cap_data capabilities{.magic_etc = VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE, .data = {}};
  capabilities.data[0].permitted = CAP_TO_MASK(CAP_LEASE);
  const Words program = {grep, "CapEff", "/proc/self/status"};
  const std::string none = "CapEff:\t0000000000000000\n";
  if (setxattr(grep.c_str(), "security.capability", &capabilities, sizeof capabilities, 0) != 0 ||
      scratch.Output(program) == none)
    return Skip("a file cannot be given capabilities here");
  const RunResult result = RunUnderMvx(scratch, {}, program);
  CHECK(result.outcome.out == none);
  CheckFollowersKeptUp(result);
}

TEST_CASE("a recorded program cannot have the kernel copy for it") {
  CheckMeets("kernel-copies", {"--record", kRecording});
}

TEST_CASE("a program that may be executed but not read is refused") {
  const Scratch scratch;
  const std::string program = scratch.Write("secret", ReadFile("/bin/true"), 0111);
  REQUIRE(scratch.Run({program}).status == 0);
  CheckRefusedWith(RunUnderMvx(scratch, {}, {program}).outcome, "not read", 126);
}

TEST_CASE("a binary of a format for binfmt_misc is refused") {
  const Scratch scratch;
  const std::string program = scratch.Write("foreign", "MZ" + std::string(200, '\0'), 0755);
  CheckRefusedWith(RunUnderMvx(scratch, {}, {program}).outcome, "Exec format error", 126);
}

TEST_CASE("what a successor cannot take over bars a promotion, and the leader goes on") {
  const auto [limit, reason] = GENERATE(table<std::string, std::string>(
      {{"timers", "256 POSIX timers"}, {"pid-namespace", "pid namespace"}}));
  const Scratch scratch;
  if (scratch.Run(InNamespaces({"true"})).status != 0) return Skip("there are no user namespaces");
  WrappedRun run(scratch, InNamespaces({}), {"run", "--failover", "on"},
                 {Program("stated_limits"), limit});
  REQUIRE(run.process().ReadLine() == "met");
  CheckRefusedWith(scratch.Run(InNamespaces({Mvx(), "promote", "1"})), reason);
  CheckAllAgreed(run.Finish());
}

TEST_CASE("a follower that has not read and written as far as the leader is not promoted") {
  const auto [limit, reason] = GENERATE(table<std::string, std::string>(
      {{"unwritten-byte", "written more or less"}, {"unread-byte", "not read all"}}));
  const Scratch scratch;
  MvxRun run(scratch, kNewBuild, {Program("stated_limits"), limit});
  REQUIRE(run.process().ReadLine() == "met");
  CheckRefusedWith(scratch.Run({Mvx(), "promote", "1"}), reason);
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
}

TEST_CASE("a follower with a private copy of a file open is not promoted") {
  const Scratch scratch;
  const std::string rules =
      scratch.Write("rules.toml", "[[policy]]\naction = 'private'\npath = 'private'\n");
  MvxRun run(scratch, Concat({kNewBuild, {"--rules", rules}}),
             {Program("stated_limits"), "private-file"});
  REQUIRE(run.process().ReadLine() == "met");
  CheckRefusedWith(scratch.Run({Mvx(), "promote", "1"}), "private");
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
}

TEST_CASE("other builds count towards the 16 variants") {
  CheckRefusedWith(
      RunUnderMvx(Scratch(), Concat({{"--variants", "16"}, kNewBuild}), {"true"}).outcome, "16");
}

TEST_CASE("a run has 16 variants at a time") {
  const Scratch scratch;
  MvxRun run(scratch, {"--variants", "16", "--record", kRecording}, {Program("counting_server")});
  run.process().Send("count\n");
  REQUIRE(run.process().ReadLine() == "1");
  CheckRefusedWith(scratch.Run({Mvx(), "join"}), "16 variants");
  scratch.Output({Mvx(), "drop", "15"});
  CHECK(scratch.Output({Mvx(), "join"}) == "variant 16 has joined\n");
}

TEST_CASE("followers join one at a time") {
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone, {Program("three_steps")});
  run.process().ReadUntil("third: old\n");
  CheckRefusedWith(scratch.Run(Concat({{Mvx(), "join"}, kNewBuild, kNewBuild})), "one at a time");
  const Process first = scratch.Start({Mvx(), "join", "--follower", "BUILD=stuck"});
  run.process().WaitUntil("the first join", [&] { return run.Status().at("variants").size() > 1; });
  CheckRefusedWith(scratch.Run({Mvx(), "join"}), "variant 1 is still joining");
}

TEST_CASE("a join cannot replace rules that a follower goes by") {
  const Scratch scratch;
  MvxRun run(scratch, Concat({kNewBuild, {"--record", kRecording}}), {Program("awaits_signal")});
  run.process().ReadLine();
  CheckRefusedWith(scratch.Run({Mvx(), "join", "--rules", ExampleRules("redis-debian.toml")}),
                   "cannot be replaced");
}

TEST_CASE("a replay cannot be controlled") {
  const Scratch scratch;
  REQUIRE(RunUnderMvx(scratch, kRecordAlone, {Program("three_steps")}).outcome.status == 0);
  Process replay = scratch.Start({Mvx(), "replay", kRecording, "--follower", "BUILD=stuck"});
  replay.ReadUntil("first\n");
  for (const Words& command : {Words{"status"}, Words{"drop", "1"}, Words{"kill"}})
    CheckRefusedWith(scratch.Run(Concat({{Mvx()}, command})), "no live run");
}

TEST_CASE("a run that does not answer is down in the metrics") {
  const Scratch scratch;
  MvxRun run(scratch, {"--name", "stopped"}, {Program("awaits_signal")});
  run.process().ReadLine();
  run.process().Signal(SIGSTOP);
  CHECK_THAT(scratch.Output({Mvx(), "status", "--prometheus"}),
             Catch::Matches(R"([^]*\nmvx_up\{run="stopped",uid="\d+"\} 0\n[^]*)"));
}

TEST_CASE("nothing joins a run that is not recorded to a regular file") {
  const Scratch scratch;
  MvxRun run(scratch, {"--record", "/dev/null"}, {Program("awaits_signal")});
  run.process().ReadLine();
  CheckRefusedWith(scratch.Run({Mvx(), "join"}), "not a regular file");
}

TEST_CASE("a name has up to 48 characters, of the stated kinds") {
  const Scratch scratch;
  CheckFollowersKeptUp(RunUnderMvx(scratch, {"--name", std::string(42, 'n') + "._-@:+"}, {"true"}));
  for (const std::string& name : {std::string(49, 'n'), std::string("a b"), std::string("a/b")})
    CheckRefusedWith(RunUnderMvx(scratch, {"--name", name}, {"true"}).outcome, "48");
}

TEST_CASE("a run has up to 16 plugins and 64 names of functions") {
  const Scratch scratch;
  const Words plugin = {"--plugin", Program("../../examples/plugins/pass_through.so")};
  CHECK(RunUnderMvx(scratch, Repeated(plugin, 16), {"true"}).outcome.status == 0);
  CheckRefusedWith(RunUnderMvx(scratch, Repeated(plugin, 17), {"true"}).outcome, "16");

  Words tracer = {"--plugin", Program("../../examples/plugins/function_tracer.so")};
  for (int i = 0; i < 64; ++i) tracer = Concat({tracer, {"--plugin-arg", "f" + std::to_string(i)}});
  CHECK(RunUnderMvx(scratch, tracer, {"true"}).outcome.status == 0);
  CheckRefusal(RunUnderMvx(scratch, Concat({tracer, {"--plugin-arg", "f64"}}), {"true"}).outcome);
}

TEST_CASE("a plugin sees 24 nested functions return") {
  const Words tracer = {"--plugin", Program("../../examples/plugins/function_tracer.so"),
                        "--plugin-arg", "Depth"};
  const RunResult result = RunUnderMvx(Scratch(), tracer, {Program("detoured"), "deep"});
  CheckFollowersKeptUp(result);
  CHECK(result.outcome.out == "depth 29\n");
  CHECK_THAT(result.outcome.err, Contains("> Depth(0x0,") && Contains("< Depth = 0x6\n") &&
                                     !Contains("< Depth = 0x5\n"));
}

TEST_CASE("a plugin cannot fork, execute a program or handle a signal") {
  const RunResult result =
      RunUnderMvx(Scratch(), {"--plugin", Program("confined_plugin.so")}, {"sh", "-c", "kill $$"});
  INFO(result);
  CHECK(result.outcome.status == 128 + SIGTERM);
  CHECK(result.outcome.err.empty());
}

}  // namespace
}  // namespace mvx::test
