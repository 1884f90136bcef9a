// Rare calls and the requests of common tools work, and what mvx refuses, it names.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

using Catch::Contains;

TEST_CASE("newer calls work") { CheckAgreesWithNative({Program("newer_calls")}); }

TEST_CASE("a process reads and writes its own memory through the kernel") {
  CheckAgreesWithNative({Program("own_memory")});
}

TEST_CASE("a program makes pid namespaces") {
  CheckAgreesWithNative({Program("pid_namespaces")});
  const Scratch scratch;
  if (scratch.Run({Program("pid_namespaces")}).status == 0)
    CheckReplays(scratch, Record(scratch, {Program("pid_namespaces")}));
}

TEST_CASE("memory is locked, a killed child's tid is cleared, and a handler may lack a stack") {
  CheckAgreesWithNative(
      {Program("process_corners"), GENERATE("locked-memory", "killed-sharer", "unusable-stack")});
}

TEST_CASE("LSL gives the leader's processor") {
  CheckAgreesWithNative({Program("process_corners"), "segment-limit"},
                        {.modes = {Mode{}, Mode{.failover = true}}});
}

TEST_CASE("tools for files, networks and namespaces do what they do natively") {
  const std::string script =
      GENERATE("echo text >file; sync file; filefrag file; lsattr file; rm file",
               "ip tuntap add dev tun0 mode tun; ethtool tun0; ethtool -k tun0; ethtool -i tun0; "
               "ifconfig tun0",
               "iptables-legacy -A INPUT -p tcp --dport 80 -j DROP; iptables-legacy -L -n",
               "unshare --pid --fork --mount-proc sh -c 'echo $$; cat /proc/1/comm'");
  const Words wrapper = InNamespaces({"--net", "--mount"});
  for (const Mode mode : Modes()) {
    CAPTURE(script, mode);
    Scratch scratch(mode.user);
    scratch.SetVariables({"XTABLES_LOCKFILE=lock"});
    if (scratch.Run(Concat({wrapper, {"true"}})).status != 0)
      return Skip("there are no user namespaces");
    const Outcome native = scratch.Run(Concat({wrapper, {"sh", "-c", script}}));
    const RunResult result =
        WrappedRun(scratch, wrapper, Concat({{"run"}, Options(mode)}), {"sh", "-c", script})
            .Finish();
    INFO(result);
    CHECK(result.outcome.status == native.status);
    CHECK(result.outcome.out == native.out);
    CHECK(result.outcome.err == native.err);
    CHECK(result.summary.at("refused") == Json::object());
    CheckFollowersKeptUp(result);
  }
}

TEST_CASE("what cannot be replicated is refused and counted") {
  const auto [feature, refused] = GENERATE(
      table<std::string, Json>({{"device-mapping", {{"mmap", 6}}}, {"ptrace", {{"ptrace", 3}}}}));
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode), {Program("refused_features"), feature});
    CHECK(result.outcome.out == "refused\n");
    CHECK(result.outcome.err.empty());
    CHECK(result.summary.at("refused") == refused);
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("a run that fails after a refusal names it, but not libc's probes") {
  const Scratch scratch;
  const Outcome failed =
      RunUnderMvx(scratch, {}, {Program("refused_features"), "ptrace", "fail"}).outcome;
  CHECK(failed.status == 1);
  CheckOneMvxLine(failed.err);
  CHECK_THAT(failed.err, Contains("refused ptrace"));

  const RunResult plain = RunUnderMvx(scratch, {}, {"false"});
  CHECK(plain.outcome.err.empty());
  CHECK(plain.summary.at("refused") == Json::object());
}

TEST_CASE("the metrics count refusals") {
  const Scratch scratch;
  MvxRun run(scratch, {}, {Program("stated_limits"), "unknown-requests"});
  REQUIRE(run.process().ReadLine() == "met");
  CHECK_THAT(scratch.Output({Mvx(), "status", "--prometheus"}),
             Contains("mvx_refused_total{") && Contains("call=\"ioctl 0x7e7e\"} 1\n"));
}

}  // namespace
}  // namespace mvx::test
