// The limits that the docs state, where the test of their topic does not meet them.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/recording.h"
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

TEST_CASE("what an heir cannot take over bars a promotion, and the leader goes on") {
  const auto [limit, reason] =
      GENERATE(table<std::string, std::string>({{"timers", "256 POSIX timers"},
                                                {"pidfd", "pidfd"},
                                                {"root", "root"},
                                                {"namespace", "namespaces"}}));
  const Scratch scratch;
  if (scratch.Run(InNamespaces({"true"})).status != 0) return Skip("there are no user namespaces");
  WrappedRun run(scratch, InNamespaces({}), {"run", "--failover", "on"},
                 {Program("stated_limits"), limit});
  REQUIRE(run.process().ReadLine() == "met");
  CheckRefusedWith(scratch.Run(InNamespaces({Mvx(), "promote", "1"})), reason);
  CheckAllAgreed(run.Finish());
}

TEST_CASE("other builds count towards the 16 variants") {
  CheckRefusedWith(
      RunUnderMvx(Scratch(), Concat({{"--variants", "16"}, kNewBuild}), {"true"}).outcome, "16");
}

TEST_CASE("a run has 16 variants in its life") {
  const Scratch scratch;
  MvxRun run(scratch, {"--variants", "16", "--record", kRecording}, {Program("counting_server")});
  run.process().Send("count\n");
  REQUIRE(run.process().ReadLine() == "1");
  scratch.Output({Mvx(), "drop", "15"});
  CheckRefusedWith(scratch.Run({Mvx(), "join"}), "16 variants");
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

}  // namespace
}  // namespace mvx::test
