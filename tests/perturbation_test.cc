// Followers that differ from the leader in more than their windows: scattered, with a filled heap,
// or built with the sanitizers that dictate their addresses.
#include <catch2/catch.hpp>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kScattered = {"--layout", "scattered"};
const Words kFilled = {"--heap-fill", "on"};

TEST_CASE("a perturbed follower agrees with a program that has no bug") {
  const Words program = GENERATE(
      Words{Program("mutexes")}, Words{Program("memory_mappings")},
      Words{Program("startup_static")},
      Words{"sh", "-c", "seq 20000 | sort -r | gzip | gunzip | tail -n 3"},
      Words{"sqlite3", ":memory:", "select group_concat(value) from generate_series(1, 3000)"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode, Concat({kScattered, kFilled})), program);
    CheckAllAgreed(result);
    CHECK(result.outcome.out == scratch.Output(program));
    CHECK(result.variant(1).at("lag") == 0);
  });
}

TEST_CASE("only a perturbed follower reports low address bits and unwritten heap") {
  const auto [bug, options, hint] = GENERATE(table<std::string, Words, std::string>({
      {"low_bits_of_heap", kScattered, "address-leak"},
      {"low_bits_of_code", kScattered, "address-leak"},
      {"send_padding", kFilled, "uninitialised"},
  }));
  const Scratch scratch;
  const Words program = {"sh", "-c", "echo " + bug + " >in; exec \"$0\" <in",
                         Program("awkward_bugs")};
  CheckAllAgreed(RunUnderMvx(scratch, {}, program));
  const RunResult result = RunUnderMvx(scratch, options, program);
  const Json report = CheckOneReport(result, 1);
  CHECK(report.at("hint") == hint);
  CHECK(report.at("command") == Json(program));
  CHECK_FALSE(report.contains("rule"));
  CHECK(result.variant(1).at("restarts") == 0);
}

TEST_CASE("a perturbed follower cannot lead or be replaced") {
  const Scratch scratch;
  for (const Words& perturbation : {kScattered, kFilled}) {
    for (const char* option : {"--failover", "--respawn"})
      CheckRefusal(RunUnderMvx(scratch, Concat({perturbation, {option, "on"}}), {"true"}).outcome);
  }
}

TEST_CASE("builds with MemorySanitizer and ThreadSanitizer follow, and report their bugs") {
  const auto [sanitizer, bug, words] = GENERATE(table<std::string, std::string, std::string>({
      {"gcc", "race", "data race"},
      {"thread", "race", "data race"},
      {"memory", "uninitialised", "use-of-uninitialized-value"},
  }));
  CAPTURE(sanitizer);
  const Scratch scratch;
  std::string follower = Program("shares_counter_tsan");
  if (sanitizer != "gcc") {
    if (!std::filesystem::exists("/usr/bin/clang-19")) return Skip("clang-19 is not installed");
    follower = "./follower";
    scratch.Output({"clang-19", "-g", "-fsanitize=" + sanitizer, "-o", follower,
                    Program("triage/shares_counter.c")});
  }
  CheckAllAgreed(RunUnderMvx(scratch, Follower({follower}), {Program("shares_counter")}));
  const RunResult result =
      RunUnderMvx(scratch, Follower({follower}), {Program("shares_counter"), bug});
  CHECK_THAT(CheckOneReport(result, 1).at("sanitizer"), Contains(words));
  CHECK(result.outcome.out == "1\n");
}

}  // namespace
}  // namespace mvx::test
