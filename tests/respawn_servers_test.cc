// Servers lose their follower again and again under load. Their clients notice nothing, and each
// replacement follows without a false alarm. `./dev test-respawn` runs this with more losses.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <random>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/memcached.h"
#include "tests/harness/nginx.h"
#include "tests/harness/postgres.h"
#include "tests/harness/promotion.h"
#include "tests/harness/redis.h"
#include "tests/harness/respawn.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

using Clock = std::chrono::steady_clock;

unsigned Losses() {
  const char* given = std::getenv("MVX_RESPAWN_LOSSES");
  return given != nullptr ? std::stoul(given) : 3;
}

std::chrono::seconds LongestLoad() { return kTimeLimit + std::chrono::seconds(5 * Losses()); }
std::chrono::seconds LongestRun() { return LongestLoad() + kTimeLimit; }

// Each follower has to see some of the load before it is lost.
void LoseRepeatedly(MvxRun& run, const std::function<void()>& await_progress) {
  std::vector<double> seconds;
  for (unsigned loss = 1; loss <= Losses(); ++loss) {
    CAPTURE(loss);
    await_progress();
    AwaitReplacement(run, 1, loss - 1);
    const Clock::time_point lost = Clock::now();
    KillVariant(run, 1, loss % 4 != 0);
    AwaitReplacement(run, 1, loss);
    seconds.push_back(std::chrono::duration<double>(Clock::now() - lost).count());
    const Json status = run.Status();
    INFO(status);
    REQUIRE(status.at("divergences") == loss);
  }
  await_progress();
  std::ranges::sort(seconds);
  fmt::print("{} losses; caught up after {:.2f} s as a median, and {:.2f} s at most\n",
             seconds.size(), seconds[seconds.size() / 2], seconds.back());
}

void CheckOnlyKillsWereReported(const RunResult& result) {
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.summary.at("divergences") == Losses());
  REQUIRE(result.reports.size() == 1);
  CHECK(result.reports.front().at("count") == Losses());
  CHECK(result.variant(1).at("state") == "exited");
  CHECK(result.variant(1).at("restarts") == Losses());
  CHECK(result.variant(1).at("calls") == result.variant(0).at("calls"));
  CHECK(AwaitDescendants());
}

TEST_CASE("nginx gets its follower back") {
  AsEachUser([](const Scratch& scratch) {
    NginxSite site(scratch, "https");
    MvxRun run(scratch, {}, Nginx(scratch), LongestRun());
    site.AwaitReady(run);
    HttpLoad load = site.StartLoad(LongestLoad());
    LoseRepeatedly(run, [&] { load.AwaitRequests(site.access_log(), 500); });
    const LoadResult served = load.Stop();
    CHECK(served.failed + served.cut_off == 0);
    site.Reload(run);
    scratch.Output(Nginx(scratch, {"-s", "quit"}));
    CheckOnlyKillsWereReported(run.Wait());
  });
}

TEST_CASE("Redis gets its follower back") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {}, redis.Server(), LongestRun());
  redis.AwaitReady(run.process());
  Process load = scratch.Start(
      {"redis-benchmark", "-q", "-l", "-p", std::to_string(redis.port()), "-n", "2000", "-r",
       "50000", "-d", "300", "-t", "set,get,sadd,spop,hset,zadd,lpush,lpop"},
      LongestRun());
  int rounds = 0;
  LoseRepeatedly(run, [&] {
    redis.Increment(1000);
    REQUIRE(std::stoi(redis.Ask({"get", Redis::kCounter})) == 1000 * ++rounds);
    REQUIRE(redis.Ask({"eval", "return #cjson.encode({1, 2})", "0"}) == "5");
  });
  CHECK_FALSE(load.HasEnded());
  load.Signal(SIGKILL);
  redis.CheckSavesInBackground(run.process());
  redis.Ask({"flushall"});
  redis.Ask({"shutdown"});
  load.Wait();
  CheckOnlyKillsWereReported(run.Wait());
}

TEST_CASE("memcached gets its follower back") {
  const Scratch scratch;
  const Memcached memcached(scratch);
  MvxRun run(scratch, {}, memcached.Server(), LongestRun());
  AwaitListening(run.process(), memcached.port());
  memcached.CheckServes(2000);
  Process load =
      scratch.Start({"memcaslap", fmt::format("--servers=127.0.0.1:{}", memcached.port()),
                     "--binary", "--concurrency=16", "--win_size=1k", "--cfg_cmd=mix",
                     fmt::format("--time={}s", LongestLoad().count())},
                    LongestRun());
  LoseRepeatedly(run, [&] { memcached.CheckServes(2000); });
  CHECK_FALSE(load.HasEnded());
  load.Signal(SIGKILL);
  load.Wait();
  run.process().Signal(SIGTERM);
  CheckOnlyKillsWereReported(run.Wait());
}

TEST_CASE("PostgreSQL gets its follower back") {
  const Scratch scratch;
  const Postgres postgres(scratch);
  MvxRun run(scratch, {}, postgres.Server(), LongestRun());
  postgres.AwaitReady(run.process());
  Process load = postgres.StartLoad(LongestLoad());
  LoseRepeatedly(run, [&] { postgres.AwaitTransactions(load, 100); });
  postgres.EndLoad(load);
  run.process().Signal(SIGTERM);
  CheckOnlyKillsWereReported(run.Wait());
}

TEST_CASE(
    "each leak of the faulty server is detected, also by a follower that has just been seeded") {
  const bool kills = GENERATE(false, true);
  const unsigned leaks = std::max(Losses() / 2, 2U);
  const Scratch scratch;
  const int port = FreePort();
  MvxRun run(scratch, {}, {Example("faulty_server"), std::to_string(port)}, LongestRun());
  AwaitListening(run.process(), port);
  LineClient client(port);
  std::mt19937 random(1);
  unsigned restarts = 0;
  for (unsigned leak = 0; leak < leaks; ++leak) {
    if (kills) {
      KillVariant(run, 1);
      AwaitReplacement(run, 1, ++restarts);
    }
    for (unsigned left = random() % 8; left > 0; --left) {
      client.Send("note milk");
      client.Send("login 416461");
      REQUIRE(client.Receive() == "milk");
      REQUIRE(client.Receive() == "welcome, guest");
    }
    // This reads on into a function pointer that the server has set at its start.
    client.Send("read 69990 50");
    REQUIRE(client.Receive());
    AwaitReplacement(run, 1, ++restarts);
  }
  client.Send("quit");
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.summary.at("divergences") == restarts);
  REQUIRE(result.reports.size() == (kills ? 2 : 1));
  for (const Json& report : result.reports) CHECK(report.at("count") == leaks);
}

}  // namespace
}  // namespace mvx::test
