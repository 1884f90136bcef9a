// Files that an earlier mvx wrote, or that users wrote for it, still open whole. If one of these
// fails, its format has changed: see CONTRIBUTING.md before touching the file.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

using Catch::Contains;
using Catch::Matches;

std::string Stored(const std::string& name) { return DataFile("stored/" + name); }

TEST_CASE("a rules file of format 1 is read") {
  CHECK(Scratch().Output({Mvx(), "rules", Stored("rules_v1.toml")}) ==
        "skip        kernel TLS\n"
        "answer      a new probe\n"
        "answer      a new pipe\n"
        "substitute  version\n"
        "substitute  masks\n"
        "policy      stderr\n"
        "policy      logs\n"
        "policy      cache\n"
        "phase       start-up\n"
        "9 rules\n");
}

TEST_CASE("a report of format 1 is shown") {
  const Scratch scratch;
  const std::string file = Stored("report_v1.json");
  const auto show = [&](const std::string& format) {
    return scratch.Output({Mvx(), "report", "--format", format, file});
  };
  const std::string text = show("text");
  for (const char* part :
       {"[data]", "differs at byte 13", "2026-12-25T19:59:34Z", "d315f1ea",
        "address-leak: The program reveals", R"("line is at 0x43fc3639fcd0\n", 26))",
        R"("line is at 0x3bfc3639fcd0\n", 26))", "1 (standard output)", "exit.c:146",
        "_start at /tmp/stored/leak+0x1080", "6c 69 6e 65", R"("hello\n")", "set_robust_list"}) {
    CHECK_THAT(text, Contains(part));
  }
  CHECK(Json::parse(show("json")) == Json::parse(ReadFile(file)));
  CHECK_THAT(show("html"), Contains("d315f1ea"));
  CHECK(Json::parse(show("sarif")).at("runs").at(0).at("results").size() == 1);
}

TEST_CASE("a flow policy of format 1 is read") {
  const std::string shown = Scratch().Output({Mvx(), "flow", "show", Stored("policy_v1.flow")});
  CHECK_THAT(shown,
             Contains("/tmp/stored/program (build aad36576918115976c0a8241ec9439f79b62f44b)"));
  for (const std::string line : {"states +16", "calls +14", "transitions +20", "sites +14"})
    CHECK_THAT(shown, Matches(R"([\s\S]*\n  )" + line + R"(\n[\s\S]*)"));
}

TEST_CASE("a recording of format 1 replays") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult replay = Replay(scratch, Options(mode), Stored("recording_v1.mvx"));
    INFO(replay);
    REQUIRE(replay.outcome.status == 7);
    CHECK(replay.outcome.out == "child\nparent\nthread\nhandler\nmapped file\n131500226 ns\n");
    CHECK(replay.outcome.err == "done\n");
    CheckFollowersKeptUp(replay);
    CHECK(replay.variant(0).at("calls") == 23);
    CHECK(replay.variant(1).at("calls") == 23);
    CHECK(AwaitDescendants());
  });
}

}  // namespace
}  // namespace mvx::test
