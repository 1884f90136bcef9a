// Each executable gets the most diverse layout that it is known to bear, and users can add to what
// is known.
#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

using Catch::Contains;

// `program` succeeds and never diverges. Returns the layout of its executable.
std::string LayoutOf(const Scratch& scratch, const Words& options, const Words& program) {
  const RunResult result = RunUnderMvx(scratch, options, program);
  INFO(result);
  REQUIRE(result.outcome.status == 0);
  CheckFollowersKeptUp(result);
  return result.summary.at("layouts").at(
      std::filesystem::canonical(scratch.work() / program.front()));
}

void CheckLeakIsReported(const Words& options, const Words& program) {
  const Scratch scratch;
  CHECK(CheckOneReport(RunUnderMvx(scratch, options, program), 1).at("kind") == "data");
}

TEST_CASE("a runtime may use the addresses of its objects") {
  const Words program = GENERATE(
      Words{"/usr/bin/python3", "-c", "print(object(), hash(len), {object() for _ in range(9)})"},
      Words{"/usr/bin/node", "-e", "console.log(1)"},
      Words{"/usr/bin/ruby", "-e", "puts Object.new, [1, 2].hash, {a: 1}.hash"},
      Words{"/usr/bin/perl", "-e", "print [], join ' ', keys %ENV"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    CHECK(LayoutOf(scratch, Options(mode), program) == "code");
  });
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, program));
}

TEST_CASE("a runtime is known by what it is, and not by its name") {
  const Scratch scratch;
  scratch.Write("renamed", ReadFile("/usr/bin/perl"), 0755);
  CHECK(LayoutOf(scratch, {}, {"./renamed", "-e", "print []"}) == "code");
  // This one has no symbols.
  CHECK(LayoutOf(scratch, {}, {"/usr/bin/go", "version"}) == "code");
}

TEST_CASE("a runtime's leak of an address in a library is reported") {
  CheckLeakIsReported(
      {}, GENERATE(Words{"python3", "-c",
                         "import ctypes as c; print(c.cast(c.CDLL(None).puts, c.c_void_p))"},
                   Words{"node", "-p",
                         "fs.readFileSync('/proc/self/maps', 'utf8').match(/.*libc.so/)[0]"}));
}

TEST_CASE("the layout is chosen anew at each execve") {
  const Scratch scratch;
  const std::string program = Program("thread_prints_pointer");
  const RunResult result =
      RunUnderMvx(scratch, {}, {"perl", "-e", "print []; exec @ARGV", program});
  CheckOneReport(result, 1);
  CHECK(result.summary.at("layouts") == Json{{"/usr/bin/perl", "code"}, {program, "disjoint"}});
}

TEST_CASE("--layout overrides what is known") {
  CheckLeakIsReported({"--layout", "disjoint"}, {"python3", "-c", "print(object())"});
  CheckLeakIsReported({"--layout", "code"}, {Program("passes_pointers"), "memory", "leak"});
  CHECK(LayoutOf(Scratch(), {"--layout", "code"}, {Program("prints_heap_pointer")}) == "code");
  CHECK(LayoutOf(Scratch(), {"--layout", "same"}, {Program("prints_heap_pointer")}) == "same");
}

TEST_CASE("the summary names a runtime whose image is not diversified") {
  const RunResult result = RunUnderMvx(Scratch(), {}, {"ruby", "-e", ""});
  CHECK_THAT(result.summary.at("not_diversified").dump(), Contains("libruby"));
}

TEST_CASE("the quirk that a report offers cures it") {
  const Scratch scratch;
  const Words program = {Program("prints_heap_pointer")};
  const RunResult result = RunUnderMvx(scratch, {}, program);
  const std::string& said = result.outcome.err;
  REQUIRE_THAT(said, Catch::EndsWith(result.reports.at(0).at("quirk")));
  CHECK_THAT(scratch.Output({Mvx(), "report", scratch.state() / "mvx"}), Contains("[[quirk]]"));
  const std::string file = scratch.Write("quirks.toml", said.substr(said.find("[[quirk]]")));
  std::filesystem::remove_all(scratch.state() / "mvx");
  CHECK(LayoutOf(scratch, {"--quirks", file}, program) == "code");
}

TEST_CASE("a quirk is offered for another order, but not for a leak that it would not cure") {
  const auto offers_quirk = [](const char* name) {
    return CheckOneReport(RunUnderMvx(Scratch(), {}, {Program(name)}), 1).contains("quirk");
  };
  CHECK(offers_quirk("address_order"));
  CHECK(!offers_quirk("prints_pointer"));
}

TEST_CASE("a file of quirks may be as an editor has saved it") {
  const Scratch scratch;
  const std::string file = scratch.Write(
      "quirks.toml",
      "\xef\xbb\xbf\r\n[[quirk]]\r\n\r\nmechanism = 'Code-Layout'\r\nlibraries = 'libc.so'");
  CHECK(LayoutOf(scratch, {"--quirks", file}, {Program("prints_heap_pointer")}) == "code");
}

TEST_CASE("a mistake in a file of quirks is named, with its line") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>(
      {{"mechanism = 'code_layout'", ":2: unknown mechanism"},
       {"mechanism = 'code-layout'", ":1: code-layout needs"},
       {"mechanism = 'code-layout'\nexecutables = ['node']", ":3: the path"},
       {"mechanism = 'run-in-turn'\nfunction = 'lock'", ":3: unknown key"},
       {"mechanism = 'share-input'\nfunctions = 'f'\nbuffer_argument = 7",
        ":4: \"buffer_argument\" must be"},
       {"mechanism = ", ":2:"}}));
  const Scratch scratch;
  const Outcome outcome = scratch.Run(
      {Mvx(), "run", "--quirks", scratch.Write("quirks.toml", "[[quirk]]\n" + text), "--", "true"});
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains(cause));
}

}  // namespace
}  // namespace mvx::test
