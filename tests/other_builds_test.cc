// Followers from other builds: what may differ by default, what is reported, and what rules cover.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// As in programs/support/check.h.
constexpr int kRounds = 3;

int PeerPort() {
  static const int port = FreePort();
  return port;
}

Words ExpectedChange(const std::string& change) {
  return {Program("expected_changes"), change, std::to_string(PeerPort())};
}

Words Rules(const Scratch& scratch, const std::string& text) {
  return {"--rules", scratch.Write("rules.toml", text)};
}

RunResult RunWithRules(const Scratch& scratch, const std::string& change,
                       const std::string& rules) {
  return RunUnderMvx(scratch, Concat({kNewBuild, Rules(scratch, rules)}), ExpectedChange(change));
}

// One rule with the name r.
std::string Rule(const std::string& kind, const std::string& keys) {
  return fmt::format("[[{}]]\nname = 'r'\n{}\n", kind, keys);
}

// Checks that `change` is reported without `rule` and clean with it. Returns the follower's
// summary.
Json CheckRuleCovers(const std::string& change, const std::string& rule) {
  CAPTURE(change, rule);
  const RunResult without = RunUnderMvx(Scratch(), kNewBuild, ExpectedChange(change));
  CheckOneReport(without, 1);

  const Scratch scratch;
  const RunResult result = RunWithRules(scratch, change, rule);
  CheckAllAgreed(result);
  CHECK(result.outcome.out == without.outcome.out);
  CHECK(!fs::exists(scratch.work() / "unwanted"));
  return result.variant(1);
}

void CheckRuleMisses(const std::string& change, const std::string& rule) {
  CAPTURE(change, rule);
  const RunResult result = RunWithRules(Scratch(), change, rule);
  CheckOneReport(result, 1);
}

// For a rule that matches one call in each round.
void CheckCallRule(const std::string& change, const std::string& rule) {
  const Json follower = CheckRuleCovers(change, rule);
  CAPTURE(change, rule, follower);
  CHECK(follower.at("rule_hits").at("r") == kRounds);
  CHECK(follower.at("bytes_ignored") == 0);
}

// For a rule that hides at least one byte in each round, and at most `most`.
void CheckDataRule(const std::string& change, const std::string& rule, int most, int hits = 1) {
  const Json follower = CheckRuleCovers(change, rule);
  CAPTURE(change, rule, follower);
  CHECK(follower.at("rule_hits").at("r") == hits * kRounds);
  CHECK(follower.at("bytes_ignored") >= kRounds);
  CHECK(follower.at("bytes_ignored") <= most * kRounds);
}

RunResult RunHarmfulChange(const Scratch& scratch, const std::string& change) {
  scratch.Write("precious", "data");
  RunResult result = RunUnderMvx(scratch, Concat({kNewBuild, {"--stall-timeout", "1"}}),
                                 {Program("harmful_changes"), change});
  INFO(result);
  CHECK_THAT(result.outcome.out, Catch::EndsWith("finished\n"));
  CHECK(ReadFile(scratch.work() / "precious") == "data");
  CHECK(!fs::exists(scratch.work() / "unwanted"));
  return result;
}

std::string Library(int version) { return Program(fmt::format("libgreeting{}.so", version)); }

TEST_CASE("harmless changes need no rule") {
  const std::string change =
      GENERATE("clocks", "ids", "randomness", "probes", "descriptors", "equivalent-calls", "output",
               "large-output", "file-input", "seeks", "pipe-input", "hints", "handlers", "memory",
               "library", "threads", "child");
  for (const char* changed_build : {"new", "old"}) {
    CAPTURE(change, changed_build);
    const Words program = {Program("harmless_changes"), change, changed_build};
    InEveryMode([&](const Scratch& scratch, Mode mode) {
      scratch.Write("input", std::string(10000, 'x') + "end");
      const std::string native = scratch.Output(program);
      const RunResult result = RunUnderMvx(scratch, Options(mode, kNewBuild), program);
      CheckAllAgreed(result);
      // A descriptor that only one build opens may or may not take up a number.
      if (change != "descriptors") CHECK(result.outcome.out == native);
      CHECK(result.summary.at("variants").size() == 2);
      CHECK(result.variant(1).at("bytes_compared") >= native.size());
      CHECK(result.variant(1).at("bytes_ignored") == 0);
    });
  }
}

TEST_CASE("another build stays in step when a signal comes just before sigreturn") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    CheckAllAgreed(RunUnderMvx(scratch, Options(mode, kNewBuild), {Program("queues_among_ticks")}));
  });
}

TEST_CASE("another binary can follow") {
  const std::string other = GENERATE("line_count_stdio", "line_count_static");
  const bool other_leads = GENERATE(false, true);
  const Scratch scratch;
  MvxRun run(scratch, Follower({Program(other_leads ? "line_count" : other)}),
             {Program(other_leads ? other : "line_count")});
  run.process().Send(std::string(9000, '\n'));
  run.process().CloseInput();
  const RunResult result = run.Wait();
  CheckAllAgreed(result);
  CHECK(result.outcome.out == "lines:\n9000\n");
}

TEST_CASE("a follower gets its own arguments or else the leader's") {
  const Scratch scratch;
  const Words echo = {"/bin/echo", "two words"};
  CheckAllAgreed(RunUnderMvx(scratch, {"--follower", "/bin/echo"}, echo));
  CheckAllAgreed(RunUnderMvx(scratch, {"--follower", "A=1 printf '%s\\n' \"two words\""}, echo));
  CheckOneReport(RunUnderMvx(scratch, {"--follower", "/bin/echo other words"}, echo), 1);
}

TEST_CASE("a library can be replaced") {
  const Scratch scratch;
  const auto run_with = [&](int version) {
    RunResult result = RunUnderMvx(scratch, {"--replace", Library(1) + "=" + Library(version)},
                                   {Program("greeting")});
    CHECK(result.outcome.out == "hello\n");
    return result;
  };
  CheckAllAgreed(run_with(2));
  CHECK(CheckOneReport(run_with(3), 1).at("kind") == "data");
}

TEST_CASE("a binary behind a wrapper script can be replaced") {
  const Scratch scratch;
  const std::string old = Program("line_count");
  const Words wrapper = {scratch.Write("wrapper", "#!/bin/sh\nexec " + old + "\n", 0755)};
  CheckAllAgreed(
      RunUnderMvx(scratch, {"--replace", old + "=" + Program("line_count_static")}, wrapper));
  CheckOneReport(RunUnderMvx(scratch, {"--replace", old + "=/bin/pwd"}, wrapper), 1);
}

TEST_CASE("a new build that differs is reported and harms nothing") {
  const auto [change, kind] = GENERATE(table<std::string, std::string>({
      {"sent-byte", "data"},
      {"stored-byte", "data"},
      {"delete", "call"},
      {"exit", "exit"},
      {"crash", "crash"},
      {"hang", "stall"},
      // More than one kind describes each of these.
      {"more-bytes", ""},
      {"fewer-bytes", ""},
      {"create", ""},
      {"rename", ""},
      {"truncate", ""},
      {"omit", ""},
  }));
  CAPTURE(change);
  const Scratch scratch;
  const RunResult result = RunHarmfulChange(scratch, change);
  const Json report = CheckOneReport(result, 1);
  if (!kind.empty()) CHECK(report.at("kind") == kind);
  if (kind == "stall") CHECK(report.at("follower").at("backtrace").at(0).at("function") == "Hang");
  CHECK(result.variant(0).at("state") == "exited");
  if (fs::exists(scratch.work() / "stored")) CHECK(ReadFile(scratch.work() / "stored") == "abc");
}

TEST_CASE("a control stays quiet while the new build differs") {
  const RunResult result =
      RunUnderMvx(Scratch(), Concat({{"--variants", "2"}, kNewBuild}), ExpectedChange("version"));
  CheckOneReport(result, 2);
  CHECK(result.variant(1).at("control") == true);
  CHECK(result.variant(1).at("state") == "exited");
  CHECK(result.variant(2).at("control") == false);
  CHECK(result.variant(2).at("state") == "diverged");
}

TEST_CASE("a bug that crashes all builds looks as it does natively") {
  const auto [request, signal] =
      GENERATE(table<std::string, int>({{"segfault", SIGSEGV}, {"abort", SIGABRT}}));
  const Scratch scratch;
  MvxRun run(scratch, kNewBuild, {Program("counting_server")});
  run.process().Send("count\n" + request + "\n");
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 128 + signal);
  CHECK(result.outcome.out == "1\n");
  CHECK(result.outcome.err.empty());
  CHECK(result.reports.empty());
  CHECK(result.summary.at("divergences") == 0);
  for (const size_t id : {0, 1}) CHECK(result.variant(id).at("state") == "crashed");
  CHECK(AwaitDescendants());
}

TEST_CASE("a rule skips a call that only the leader makes") {
  CheckCallRule("old-option", Rule("skip", "call = 'setsockopt'\nargs = ['*', 1, 9]\nresult = 0"));
  CheckRuleMisses("old-option", Rule("skip", "call = 'setsockopt'\nargs = ['*', 1, 2]"));
  CheckRuleMisses("old-option", Rule("skip", "call = 'setsockopt'\nresult = 'EINVAL'"));
  CheckCallRule("old-clean-up",
                Rule("skip", "call = 'unlink'\nargs = ['stale-*.lock']\nresult = 'ENOENT'"));
  CheckRuleMisses("old-clean-up", Rule("skip", "call = 'unlink'\nargs = ['*.pid']"));
}

TEST_CASE("a rule answers a call that only the follower makes") {
  CheckCallRule("new-option",
                Rule("answer", "call = 'setsockopt'\nargs = ['*', 1, 9]\nresult = 0"));
  CheckRuleMisses("new-option", Rule("skip", "call = 'setsockopt'"));
  CheckCallRule("new-folder", Rule("answer", "call = 'mkdir'\nresult = 'EROFS'"));
  const Json follower =
      CheckRuleCovers("new-pipe", Rule("answer", "call = 'pipe2'\nprivate = true"));
  CHECK(follower.at("rule_hits").at("r") >= kRounds);
}

TEST_CASE("a rule substitutes or masks bytes") {
  const std::string versions = "leader = 'version 1.9'\nfollower = 'version 1.10'\n";
  const int length = std::ssize(std::string("version 1.10"));
  for (const char* change : {"version", "version-byte-by-byte", "version-in-file"}) {
    CheckDataRule(change, Rule("substitute", versions), length);
    CheckDataRule(change, Rule("substitute", "mask = 'version 1.{digits}'"), length);
  }
  CheckDataRule("details", Rule("substitute", "mask = ['by {text}', '<notes>{any}</notes>']"), 50,
                2);
  CheckRuleMisses("details", Rule("substitute", "mask = ['by {text}', '<notes>{text}</notes>']"));
  CheckRuleMisses("version-and-answer", Rule("substitute", versions));
}

TEST_CASE("a rule can be about one stream") {
  const auto [change, right, wrong] = GENERATE(table<std::string, std::string, std::string>({
      {"version", "descriptor = 1", "descriptor = 2"},
      {"version-in-file", "path = '*.db'", "path = '*.log'"},
      {"version-to-peer", fmt::format("peer = '127.0.0.1:{}'", PeerPort()), "peer = '*:0'"},
  }));
  const std::string mask = "mask = '1.{digits}'\n";
  CheckDataRule(change, Rule("substitute", mask + right), 4);
  CheckRuleMisses(change, Rule("substitute", mask + wrong));
  CheckRuleMisses(change, Rule("policy", "action = 'ignore'\n" + wrong));
}

TEST_CASE("a policy ignores a stream or keeps a file private") {
  const std::string ignore = "action = 'ignore'\n";
  for (const Json& follower :
       {CheckRuleCovers("version-in-file", Rule("policy", ignore + "path = 'data.db'")),
        CheckRuleCovers("version-to-peer", Rule("policy", ignore + "peer = '127.0.0.1:*'")),
        CheckRuleCovers("version-in-file", Rule("policy", ignore + "descriptor = 3"))}) {
    CHECK(follower.at("rule_hits").at("r") > 0);
    CHECK(follower.at("bytes_ignored") >= kRounds * std::string("version 1.9 here\n").size());
  }
  CheckRuleMisses("version-in-file", "[[policy]]\npath = 'data.db'\naction = 'compare'\n" +
                                         Rule("policy", ignore + "path = '*'"));

  const Scratch scratch;
  const RunResult result =
      RunWithRules(scratch, "own-file", Rule("policy", "action = 'private'\npath = 'data.db'"));
  CheckAllAgreed(result);
  CHECK(result.variant(1).at("rule_hits").at("r") > 0);
  CHECK(ReadFile(scratch.work() / "data.db") == "version 1.9 here\n");
}

TEST_CASE("a phase may run in any order") {
  const std::string start_up = Rule("phase", "until = 'accept'");
  for (const Json& follower :
       {CheckRuleCovers("order-at-start", start_up),
        CheckRuleCovers("order-after-chdir", Rule("phase", "from = 'chdir'\nuntil = 'accept'"))}) {
    CHECK(follower.at("rule_hits").at("r") > 0);
    CHECK(follower.at("bytes_ignored") == 0);
  }
  CheckRuleMisses("order-after-chdir", start_up);
  CheckRuleMisses("version-in-file", start_up);
}

TEST_CASE("the rule in a report is ready to paste") {
  const std::string change = GENERATE("old-option", "new-option", "old-clean-up", "new-pipe",
                                      "version", "version-in-file", "version-to-peer");
  CAPTURE(change);
  const RunResult first = RunUnderMvx(Scratch(), kNewBuild, ExpectedChange(change));
  const std::string rule = CheckOneReport(first, 1).at("rule");
  CAPTURE(rule);
  std::istringstream lines(rule);
  for (std::string line; std::getline(lines, line);) {
    CHECK_THAT(first.outcome.err, Catch::Contains(line));
  }
  const Scratch scratch;
  CheckAllAgreed(RunWithRules(scratch, change, rule));
}

TEST_CASE("a data file that would differ gets a warning") {
  const auto warnings = [](const std::string& change, const std::string& keys) {
    const Scratch scratch;
    const RunResult result =
        RunWithRules(scratch, change, Rule("policy", "path = '*.db'\naction = 'ignore'\n" + keys));
    CheckAllAgreed(result);
    return result.variant(1).at("warnings");
  };
  const Json differing = warnings("version-in-file", "");
  REQUIRE(differing.size() == 1);
  CHECK_THAT(differing.dump(), Catch::Contains("data.db"));
  CHECK(warnings("version-in-file", "warn = false").empty());
  CHECK(warnings("same-file", "").empty());
}

TEST_CASE("a live run gives the evidence for a promotion") {
  const Scratch scratch;
  const Words rules = Rules(scratch, "[[substitute]]\nname = 'banner'\nmask = '1.{digits}'\n");
  MvxRun run(scratch, Concat({{"--variants", "2"}, kNewBuild, rules}),
             ExpectedChange("version-in-file"));
  run.process().ReadUntil(fmt::format("round {}\n", kRounds - 1));
  Json follower;
  run.process().WaitUntil("every hit of the rule", [&] {
    follower = run.Status().at("variants").at(2);
    return follower.at("rule_hits").value("banner", 0) == kRounds &&
           !follower.at("warnings").empty();
  });
  CHECK(follower.at("bytes_compared") > 0);
  CHECK(follower.at("bytes_ignored") > 0);

  for (const Words& command : {Words{"status"}, Words{"promote", "--check", "2"}}) {
    CHECK_THAT(scratch.Output(Concat({{Mvx()}, command})), Catch::Contains("banner") &&
                                                               Catch::Contains("data.db") &&
                                                               Catch::Contains("control"));
  }
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
}

TEST_CASE("the example rules are valid") {
  const Scratch scratch;
  for (const auto& file : fs::directory_iterator("examples/rules")) {
    CHECK(!scratch.Output({Mvx(), "rules", ExampleRules(file.path().filename().string())}).empty());
  }
}

TEST_CASE("a mistake in a rules file is named with its line") {
  const auto [last_lines, cause] = GENERATE(table<std::string, std::string>({
      {"[[skip]]\ncall = 'frobnicate'", "frobnicate"},
      {"[[skip]]\nfrobnicate = 1\ncall = 'fsync'", "frobnicate"},
      {"[[policy]]\naction = 'frobnicate'\npath = 'a'", "frobnicate"},
      {"\n[[frobnicate]]\ncall = 'fsync'", "frobnicate"},
      {"[[skip]]\ncall = 'fsync", ""},
  }));
  const Scratch scratch;
  scratch.Write("rules.toml", std::string(40, '\n') + last_lines + "\n");
  for (const Words& command :
       {Words{"rules", "rules.toml"}, Words{"run", "--rules", "rules.toml", "--", "echo"}}) {
    const Outcome outcome = scratch.Run(Concat({{Mvx()}, command}));
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err,
               Catch::Contains("rules.toml") && Catch::Contains("42") && Catch::Contains(cause));
  }
}

TEST_CASE("bad usage with other builds gets one line and 125") {
  const Words arguments = GENERATE(values<Words>({
      {"run", "--follower", "'unclosed", "--", "echo"},
      {"run", "--replace", "/bin/echo", "--", "echo"},
      {"run", "--replace", "/bin/echo=", "--", "echo"},
      {"run", "--replace", "/bin/echo=missing", "--", "echo"},
      {"run", "--variants", "16", "--follower", "A=1", "--", "echo"},
      {"run", "--rules", "missing.toml", "--", "echo"},
      {"run", "--failover", "maybe", "--", "echo"},
      {"rules"},
      {"rules", "missing.toml"},
      {"promote"},
      {"promote", "first"},
      {"drop"},
      // There is no live run.
      {"promote", "1"},
      {"drop", "1"},
      {"kill"},
  }));
  CheckRefusal(Scratch().Run(Concat({{Mvx()}, arguments})));
}

TEST_CASE("a follower that cannot start keeps the program from starting") {
  const Outcome outcome = RunUnderMvx(Scratch(), {"--follower", "./missing"}, {"echo"}).outcome;
  CheckRefusal(outcome, outcome.status == 127 ? 127 : kFailureStatus);
  CHECK_THAT(outcome.err, Catch::Contains("missing"));
}

TEST_CASE("a build whose threads wait for each other in another order does not stall") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    CheckAllAgreed(RunUnderMvx(scratch, Options(mode, kNewBuild), {Program("waits_sooner")}));
  });
}

}  // namespace
}  // namespace mvx::test
