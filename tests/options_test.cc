// The values that options refuse, and the defaults that depend on the run.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/recording.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

using Catch::Contains;

TEST_CASE("a value that is empty or no number is refused by its option's name") {
  const Words empty = {"--follower",    "--replace",       "--record",      "--summary",
                       "--rules",       "--flow",          "--plugin",      "--report-dir",
                       "--on-report",   "--inject",        "--variants",    "--seed",
                       "--record-keep", "--waive",         "--max-reports", "--name",
                       "--failover",    "--stall-timeout", "--record-limit"};
  const std::multimap<std::string, std::string> bad = {
      {"--stall-timeout", "nan"}, {"--stall-timeout", "-nan"}, {"--stall-timeout", "inf"},
      {"--follower", " \t"},      {"--record-keep", "-1"},     {"--record-keep", "1.5"},
      {"--record-limit", "-1"},   {"--waive", "everything"}};
  AsEachUser([&](const Scratch& scratch) {
    const auto check = [&](const Words& command, const std::string& option) {
      const Outcome outcome = scratch.Run(Concat({{"env", "NOTHING=", Mvx()}, command}));
      CheckRefusal(outcome);
      CHECK_THAT(outcome.err, Contains(option));
    };
    for (const std::string& option : empty) check({"run", option, "", "--", "echo"}, option);
    for (const auto& [option, value] : bad) check({"run", option, value, "--", "echo"}, option);
    check({"run", "--follower", "$NOTHING", "--", "echo"}, "--follower");
    check({"trace", "-o", "", "--", "echo"}, "--output");
    check({"flow", "learn", "-o", "", "--", "echo"}, "--output");
    check({"replay", "file", "--stall-timeout", "nan"}, "--stall-timeout");
    check({"join", "--timeout", "nan"}, "--timeout");
    check({"join", "--follower", ""}, "--follower");
    CHECK(std::filesystem::is_empty(scratch.work()));
  });
}

TEST_CASE("--waive takes several names, in any letter case") {
  AsEachUser([](const Scratch& scratch) {
    const RunResult result = RunUnderMvx(
        scratch,
        {"--waive", "seccomp", "--waive", "Landlock", "--waive", "APPARMOR", "--waive=selinux"},
        {"echo", "ran"});
    CHECK(result.outcome.out == "ran\n");
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("the summary and the status say which followers are confined") {
  const auto [options, is_confined] = GENERATE(table<Words, bool>({
      {Words{}, true},
      {{"--failover", "on"}, false},
      {{"--record", kRecording}, false},
      {kNewBuild, false},
      {Concat({kNewBuild, {"--failover", "off"}}), true},
  }));
  CAPTURE(options);
  AsEachUser([options = options, is_confined = is_confined](const Scratch& scratch) {
    MvxRun run(scratch, options, {Program("awaits_signal")});
    run.process().ReadLine();
    const Json status = run.Status();
    run.process().Signal(SIGTERM);
    for (const Json& state : {status, run.Wait().summary}) {
      CHECK(state.at("variants").at(0).at("confined") == false);
      CHECK(state.at("variants").at(1).at("confined") == is_confined);
    }
  });
}

TEST_CASE("a sanitizer build turns failover off, unless it is asked for") {
  const auto [flags, has_sanitizer] = GENERATE(table<std::string, bool>({
      {"-fsanitize=address", true},
      {"-fsanitize=address -static-libasan", true},
      {"-fsanitize=address -static-libasan -s", true},
      {"-fsanitize=undefined -s", true},
      {"", false},
  }));
  CAPTURE(flags);
  AsEachUser([flags = flags, has_sanitizer = has_sanitizer](const Scratch& scratch) {
    // The weak reference must not pass for a sanitizer.
    scratch.Write("program.c", R"(
        void __tsan_init(void) __attribute__((weak));
        int main(int argc, char** argv) { return argc + (__tsan_init ? 0 : -1); })");
    scratch.Output({"sh", "-ec", "gcc -o plain program.c; gcc -o other program.c " + flags});
    const auto is_confined = [&](const Words& options) {
      const RunResult result = RunUnderMvx(scratch, options, {"./plain"});
      INFO(result);
      return result.variant(1).at("confined").get<bool>();
    };
    const Words follower = Follower({"./other"});
    CHECK(is_confined(follower) == has_sanitizer);
    CHECK(is_confined({"--replace", "plain=other"}) == has_sanitizer);
    CHECK(is_confined(Concat({follower, {"--record", kRecording}})) == has_sanitizer);
    CHECK(!is_confined(Concat({follower, {"--failover", "on"}})));
  });
}

TEST_CASE("a preloaded sanitizer turns failover off") {
  const Scratch scratch;
  const RunResult result = RunUnderMvx(scratch, Follower({"LD_PRELOAD=libubsan.so.1"}), {"true"});
  INFO(result);
  CHECK(result.variant(1).at("confined") == true);
}

}  // namespace
}  // namespace mvx::test
