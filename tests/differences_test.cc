// From one run that collects all differences, through suggested rules, to a promotion.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/nginx.h"
#include "tests/harness/trial.h"

namespace mvx::test {
namespace {

const Words kContinue = {"--on-divergence", "continue"};

size_t CountOf(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// A run with `--on-divergence continue`, and what an operator does with it.
class Trial {
 public:
  Trial(const Scratch& place, const Words& options, const Words& program = {Program("talkative")})
      : scratch(place), run(place, Concat({kContinue, options}), program) {}

  std::string Ask(const Words& requests, int times = 1) {
    std::string answers;
    for (int i = 0; i < times; ++i) {
      for (const std::string& request : requests) {
        run.process().Send(request + "\n");
        answers += run.process().ReadUntil("done\n");
      }
    }
    return answers;
  }

  std::vector<Json> Uncovered(size_t variant = 1) { return UncoveredDifferences(run, variant); }
  std::string Suggest() { return SuggestRules(scratch, run); }
  void Apply(const std::string& rules) const { ApplyRules(scratch, rules); }

  void CheckIsBarred() const {
    const Outcome outcome = scratch.Run({Mvx(), "promote", "1"});
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Catch::Contains("no rule covers"));
    CHECK(run.Status().at("failover").at("ready") == false);
  }

  RunResult End() {
    run.process().CloseInput();
    return run.Wait();
  }

  const Scratch& scratch;
  MvxRun run;
};

TEST_CASE("one run leads to rules that allow a promotion and hold in another") {
  const Words harmless = {"hello", "statistics", "option", "store", "helper"};
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    std::string rules;
    {
      Trial trial(scratch, Options(mode, kNewBuild));
      CHECK_THAT(trial.Ask(harmless, 20), Catch::Contains("1.9.2") && !Catch::Contains("1.10.0"));
      trial.CheckIsBarred();
      rules = trial.Suggest();
      CAPTURE(rules);
      CHECK(CountOf(rules, "\n# [[") == 0);
      trial.Apply(rules);
      CHECK(trial.Uncovered().empty());
      const Json before = trial.run.Status().at("divergences");
      for (const size_t leader : {1, 0, 1}) {
        trial.run.Promote(leader);
        CHECK_THAT(trial.Ask(harmless, 2), Catch::Contains(leader == 1 ? "1.10.0" : "1.9.2"));
      }
      const RunResult result = trial.End();
      INFO(result);
      CHECK(result.outcome.status == 0);
      CHECK(result.summary.at("divergences") == before);
      CHECK(result.variant(0).at("state") == "exited");
    }
    MvxRun again(scratch, Options(mode, Concat({kNewBuild, {"--rules", "rules.toml"}})),
                 {Program("talkative")});
    for (int i = 0; i < 400; ++i) again.process().Send("statistics\nhello\n");
    again.process().Send("helper\nstore\noption\n");
    again.process().CloseInput();
    const RunResult result = again.Wait();
    INFO(rules << result.outcome.err);
    CHECK(result.outcome.status == 0);
    CHECK(result.variant(1).at("state") == "exited");
    CHECK(result.variant(1).at("bytes_compared") > result.variant(1).at("bytes_ignored"));
  });
}

TEST_CASE("each distinct difference has one report with its count and samples") {
  const Scratch scratch;
  Trial trial(scratch, kNewBuild);
  trial.Ask({"hello", "balance"}, 50);
  trial.Ask({"clean-up"}, 3);
  const RunResult result = trial.End();
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.summary.at("divergences") == 103);
  CHECK(result.variant(1).at("state") == "exited");
  REQUIRE(result.reports.size() == 3);
  for (const Json& report : result.reports) {
    CHECK(report.at("count") == (report.at("kind") == "call" ? 3 : 50));
    if (report.at("kind") == "data") CHECK(report.at("samples").size() >= 3);
  }
  CHECK_THAT(scratch.Output({Mvx(), "report", scratch.state() / "mvx", "--format", "json"}),
             Catch::Contains(R"("count": 50)"));
}

TEST_CASE("a changed answer is left to the operator however often it comes") {
  const auto [request, rule] = GENERATE(table<std::string, std::string>({
      {"balance", R"(# mask = "balance: {digits}")"},
      {"clean-up", "stale-*.lock"},
      {"leak", "looks like an address"},
  }));
  const Scratch scratch;
  Trial trial(scratch, kNewBuild);
  trial.Ask({"hello", request}, 300);
  const std::string rules = trial.Suggest();
  CAPTURE(rules);
  CHECK_THAT(rules, Catch::Contains(rule));
  CHECK(CountOf(rules, "\n[[") == 1);
  trial.Apply(rules);
  CHECK(trial.Uncovered().size() == 1);
  trial.CheckIsBarred();

  trial.Apply(WithConsent(rules));
  trial.Ask({request});
  CHECK(trial.Uncovered().empty());
  CHECK(scratch.Run({Mvx(), "promote", "--check", "1"}).status == 0);

  // The rules are replaced as a whole, so what they covered counts again.
  trial.Apply("");
  CHECK(trial.Uncovered().size() == 2);
  trial.CheckIsBarred();
  CHECK(trial.End().outcome.status == kDivergedStatus);
}

TEST_CASE("a copy goes on watching after a leak") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    Trial trial(scratch, Options(mode));
    trial.Ask({"leak", "hello"}, 25);
    const RunResult result = trial.End();
    REQUIRE(result.reports.size() == 1);
    const Json& report = result.reports[0];
    CHECK(result.outcome.status == kDivergedStatus);
    CHECK(result.summary.at("divergences") == 25);
    CHECK(report.at("count") == 25);
    CHECK(report.at("hint") == "address-leak");
    CHECK(result.variant(1).at("state") == "exited");
    CHECK(result.variant(1).at("calls") == result.variant(0).at("calls"));
  });
}

TEST_CASE("a follower that cannot go on is dropped all the same") {
  const Scratch scratch;
  const RunResult result =
      RunUnderMvx(scratch, Concat({kContinue, {"--follower", "sh -c 'kill -SEGV $$'"}}),
                  {"sh", "-c", "/bin/echo served"});
  INFO(result);
  CHECK(result.outcome.out == "served\n");
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.variant(1).at("state") != "exited");
}

TEST_CASE("a difference inside TLS is reported as plaintext and covered by rules") {
  const Scratch scratch;
  const int port = FreePort();
  const std::string_view tls = PrepareNginxTls(scratch);
  // The page takes several records, which the longer version shifts.
  scratch.Write("large", std::string(100'000, 'x'));
  const auto configure = [&](std::string_view version, std::string_view answer) {
    ConfigureNginx(scratch,
                   fmt::format("{} server {{ listen 127.0.0.1:{} ssl; add_header Build site/{};"
                               "location /answer {{ return 200 'it is {}.'; }} }}",
                               tls, port, version, answer));
  };
  configure("1.10.0", "wrong");
  std::filesystem::rename(scratch.work() / "nginx.conf", scratch.work() / "new.conf");
  configure("1.9.2", "right");
  Trial trial(scratch, {"--replace", "nginx.conf=new.conf"}, Nginx(scratch));
  AwaitListening(trial.run.process(), port);
  const auto fetch = [&](const char* path) {
    return scratch.Output(
        {"curl", "--silent", "--fail", "--insecure", "--include", Url(port, path, "https")});
  };

  CHECK_THAT(fetch("/large"), Catch::Contains("site/1.9.2"));
  const std::vector<Json> versions = trial.Uncovered();
  REQUIRE(versions.size() == 1);
  CHECK(Json::parse(ReadFile(versions[0].at("report").get<std::string>())).at("plaintext") == true);
  trial.Apply(trial.Suggest());
  trial.run.Promote(1);
  CHECK_THAT(fetch("/large"), Catch::Contains("site/1.10.0"));
  CHECK(trial.Uncovered(0).empty());
  trial.run.Promote(0);

  CHECK_THAT(fetch("/answer"), Catch::EndsWith("it is right."));
  trial.Apply(trial.Suggest());
  const std::vector<Json> answers = trial.Uncovered();
  REQUIRE(answers.size() == 1);
  CHECK_THAT(answers[0].at("message").get<std::string>(), Catch::Contains("it is wrong"));
  trial.CheckIsBarred();
  scratch.Output(Nginx(scratch, {"-s", "quit"}));
  CHECK(trial.run.Wait().variant(1).at("state") == "exited");
}

TEST_CASE("bad usage of continue and of rules gets one line and 125") {
  const Scratch scratch;
  scratch.Write("empty.toml", "");
  scratch.Write("damaged.json", "{");
  const Words arguments = GENERATE(values<Words>({
      {"run", "--on-divergence", "continue", "--lockstep", "all", "--", "echo"},
      {"rules", "--suggest", "missing"},
      {"rules", "--suggest", "damaged.json"},
      {"rules", "--suggest", ".", "--apply", "empty.toml"},
      {"rules", "--apply", "missing.toml"},
      {"rules", "--apply", "empty.toml"},
  }));
  CheckRefusal(scratch.Run(Concat({{Mvx()}, arguments})));
}

TEST_CASE("a rules file with a mistake leaves a live run's rules as they are") {
  const Scratch scratch;
  Trial trial(scratch, kNewBuild);
  trial.Ask({"hello"});
  // It is larger than one read of the control socket.
  std::string rules = trial.Suggest();
  for (int i = 0; i < 20'000; ++i) rules += "# A comment.\r\n";
  trial.Apply(rules);
  CheckRefusal(scratch.Run({Mvx(), "rules", "--apply", scratch.Write("bad.toml", "[[skip]]\n")}));
  trial.Ask({"hello"});
  CHECK(trial.End().outcome.status == 0);
}

}  // namespace
}  // namespace mvx::test
