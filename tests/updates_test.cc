// Real updates, tried under load: the old build leads, and the new one follows.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/nginx.h"
#include "tests/harness/packages.h"
#include "tests/harness/redis.h"
#include "tests/harness/trial.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

constexpr int kRequests = 5000;

// The option for a file in examples/rules, which must hold at most `most` rules.
Words Rules(const std::string& name, int most) {
  int rules = 0;
  std::istringstream lines(ReadFile(ExampleRules(name)));
  for (std::string line; std::getline(lines, line);) rules += line.starts_with("[[");
  CHECK(rules > 0);
  CHECK(rules <= most);
  return {"--rules", ExampleRules(name)};
}

Words WithProgram(const fs::path& program, Words command) {
  command.front() = program;
  return command;
}

// Rules that hid most of the traffic would make any trial pass.
void CheckMostWasCompared(const RunResult& result) {
  INFO(result);
  const Json& follower = result.variant(1);
  CHECK(follower.at("bytes_compared") > kRequests);
  CHECK(follower.at("bytes_compared") > 4 * follower.at("bytes_ignored").get<int64_t>());
}

// Load on the old build, a reload, load on the new build, and back.
RunResult CheckNginxTrial(const Scratch& scratch, NginxSite& site, MvxRun& run) {
  CHECK_THAT(site.Fetch("/missing"), Catch::Contains("404"));
  site.Reload(run);
  HttpLoad load = site.StartLoad(kTimeLimit);
  for (const size_t next : {1, 0}) {
    load.AwaitRequests(site.access_log(), kRequests);
    run.Promote(next);
  }
  load.AwaitRequests(site.access_log(), kRequests);
  const LoadResult served = load.Stop();

  RunResult result = CheckNginxQuitsInAllVariants(scratch, run);
  CHECK(served.failed + served.cut_off == 0);
  CheckLoggedOnce(site.access_log(), served);
  CheckMostWasCompared(result);
  return result;
}

RunResult CheckNginxUpdate(const Builds& builds, const fs::path& program, const Words& rules) {
  const Scratch scratch;
  NginxSite site(scratch);
  MvxRun run(scratch, Concat({Follower({builds.newer / program}), rules}),
             WithProgram(builds.older / program, Nginx(scratch)));
  site.AwaitReady(run);
  return CheckNginxTrial(scratch, site, run);
}

class RedisTrial {
 public:
  RedisTrial(const Builds& builds, const fs::path& program, const Words& rules)
      : run(scratch, Concat({Follower({builds.newer / program}), rules}),
            WithProgram(builds.older / program, redis.Server())) {
    redis.AwaitReady(run.process());
  }

  void Load() const {
    scratch.Output({"redis-benchmark", "-q", "-p", std::to_string(redis.port()), "-n",
                    std::to_string(kRequests), "-t", "set,get,incr,lpush,lpop,hset,mset"});
    CHECK_THAT(redis.Ask({"info", "server"}), Catch::Contains("redis_version:7.0."));
  }

  RunResult End() {
    redis.Ask({"shutdown"});
    return run.Wait();
  }

  const Scratch scratch;
  const Redis redis{scratch};
  MvxRun run;
};

TEST_CASE("Debian's update of nginx needs no rule") {
  const auto builds = FetchFromDebian({"nginx"});
  if (!builds) return;
  CHECK(CheckNginxUpdate(*builds, "usr/sbin/nginx", {}).variant(1).at("bytes_ignored") == 0);
}

TEST_CASE("Debian's update of Redis needs at most 2 rules") {
  // The first holds a link to a binary in the second.
  const auto builds = FetchFromDebian({"redis-server", "redis-tools"});
  if (!builds) return;
  RedisTrial trial(*builds, "usr/bin/redis-server", Rules("redis-debian.toml", 2));
  trial.Load();
  trial.run.Promote(1);
  trial.Load();
  CHECK_THAT(trial.redis.Ask({"info", "server"}), Catch::Contains(builds->newer.string()));
  const RunResult result = trial.End();
  CheckAllAgreed(result);
  CheckMostWasCompared(result);
}

TEST_CASE("Debian's update of libssl3 under nginx needs at most 2 rules") {
  const auto builds = FetchFromDebian({"libssl3"});
  if (!builds) return;
  const std::string libraries[] = {builds->older / "usr/lib/x86_64-linux-gnu",
                                   builds->newer / "usr/lib/x86_64-linux-gnu"};
  Scratch scratch;
  NginxSite site(scratch, "https");
  scratch.SetVariables({"LD_LIBRARY_PATH=" + libraries[0]});
  MvxRun run(scratch,
             Concat({{"--follower", "LD_LIBRARY_PATH=" + libraries[1]}, Rules("libssl3.toml", 2)}),
             Nginx(scratch));
  scratch.SetVariables({});
  site.AwaitReady(run);

  for (const size_t id : {0, 1}) {
    Json pids;
    run.process().WaitUntil("the master and its workers", [&] {
      pids = run.Status().at("variants").at(id).at("pids");
      return pids.size() == 1 + kNginxWorkers;
    });
    CHECK_THAT(ReadFile(fmt::format("/proc/{}/maps", pids.back().get<pid_t>())),
               Catch::Contains(libraries[id] + "/libssl.so.3"));
  }
  CheckNginxTrial(scratch, site, run);
}

TEST_CASE("the next release of nginx needs at most 15 rules") {
  const auto builds = FetchFromCondaForge("nginx", "1.29", "1.30");
  if (!builds) return;
  const RunResult result =
      CheckNginxUpdate(*builds, "sbin/nginx", Rules("nginx-releases.toml", 15));
  CHECK(result.variant(1).at("rule_hits").at("version") > kRequests);
}

TEST_CASE("the next minor release of Redis needs at most 15 rules") {
  const auto builds = FetchFromCondaForge("redis-server", "7.0", "7.2");
  if (!builds) return;
  RedisTrial trial(*builds, "bin/redis-server", Rules("redis-releases.toml", 15));
  trial.Load();
  trial.redis.Ask({"save"});
  const RunResult result = trial.End();
  CheckAllAgreed(result);
  CheckMostWasCompared(result);
  CHECK_THAT(result.variant(1).at("warnings").dump(), Catch::Contains(".rdb"));
}

// 7.4 makes a pipe more and accepts fewer connections at a time, and 8 logs a line more.
TEST_CASE("later releases of Redis are promoted under the suggested rules") {
  const auto [older, newer] = GENERATE(std::pair("7.2", "7.4"), std::pair("7.4", "8"));
  const auto builds = FetchFromCondaForge("redis-server", older, newer);
  if (!builds) return;
  RedisTrial trial(*builds, "bin/redis-server", {"--on-divergence", "continue"});
  trial.redis.Increment(kRequests);
  const std::string rules = SuggestRules(trial.scratch, trial.run);
  CHECK_THAT(rules, Catch::Contains(fmt::format("follower = \"{}.", newer)));
  CHECK(trial.run.Status().at("variants").at(1).at("bytes_compared") > kRequests);
  ApplyRules(trial.scratch, WithConsent(rules));
  trial.run.Promote(1);
  trial.redis.Increment(kRequests);
  CHECK(trial.redis.Ask({"get", Redis::kCounter}) == std::to_string(2 * kRequests));
  CHECK_THAT(trial.redis.Ask({"info", "server"}),
             Catch::Contains(fmt::format("redis_version:{}.", newer)));
  const RunResult result = trial.End();
  INFO(result);
  CHECK_THAT(result.outcome.err, !Catch::Contains("(stall)"));
}

TEST_CASE("the ZSCORE reply that Redis 7.2 changed is reported") {
  const auto builds = FetchFromCondaForge("redis-server", "7.0", "7.2");
  if (!builds) return;
  RedisTrial trial(*builds, "bin/redis-server", Rules("redis-releases.toml", 15));
  REQUIRE(trial.redis.Ask({"zadd", "set", "0.1", "member"}) == "1");
  CHECK(trial.redis.Ask({"zscore", "set", "member"}) == "0.10000000000000001");

  const Json report = CheckOneReport(trial.End(), 1);
  INFO(report);
  CHECK(report.at("kind") == "data");
  CHECK_THAT(report.at("leader").at("excerpt").at("text").get<std::string>(),
             Catch::Contains(R"($19\r\n0.10000000000000001\r\n)"));
  CHECK_THAT(report.at("follower").at("excerpt").at("text").get<std::string>(),
             Catch::Contains(R"($3\r\n0.1\r\n)"));
}

}  // namespace
}  // namespace mvx::test
