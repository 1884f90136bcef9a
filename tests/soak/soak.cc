// Servers under a long load, during which no process may grow. soak.sh sets the variables.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/memcached.h"
#include "tests/harness/nginx.h"
#include "tests/harness/redis.h"
#include "tests/soak/usage.h"

namespace mvx::test {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kRequestsPerRound = 20000;
// Allocators settle slowly. Over a million requests, a leak of a byte in each is about this much.
constexpr int64_t kSlackKib = 1024;

int Setting(const char* variable) {
  const char* value = std::getenv(variable);
  CAPTURE(variable);
  REQUIRE(value != nullptr);
  return std::stoi(value);
}

std::chrono::seconds Duration() { return std::chrono::seconds(Setting("MVX_SOAK_SECONDS")); }

std::chrono::seconds RunTimeLimit() { return Duration() + 4 * kTimeLimit; }

struct Watched {
  std::string name;
  UsageHistory history;
};

// The coordinator and the processes of each variant, once each has as many as the server keeps.
std::vector<Watched> AwaitProcesses(MvxRun& run, size_t per_variant) {
  std::vector<Watched> watched;
  run.process().WaitUntil("the server's processes", [&] {
    watched = {{"coordinator", UsageHistory(run.process().pid())}};
    const Json status = run.Status();
    for (const Json& variant : status.at("variants")) {
      if (variant.at("pids").size() != per_variant) return false;
      for (const pid_t pid : variant.at("pids")) {
        watched.push_back({"variant " + variant.at("id").dump(), UsageHistory(pid)});
      }
    }
    return true;
  });
  return watched;
}

void CheckFlat(const Watched& process) {
  const Usage early = process.history.Early();
  const Usage late = process.history.Late();
  const std::string figures =
      fmt::format("{:<11} pid {:<7} {:>6} -> {:>6} KiB  {:>3} -> {:>3} descriptors", process.name,
                  process.history.pid(), early.resident_kib, late.resident_kib, early.descriptors,
                  late.descriptors);
  fmt::print("{}\n", figures);
  INFO(figures);
  CHECK(late.resident_kib <= early.resident_kib + kSlackKib);
  CHECK(late.descriptors <= early.descriptors);
}

// Repeats a round of load for the soak's duration, with a sample after each.
void CheckFlatUnderLoad(MvxRun& run, size_t processes_per_variant,
                        const std::function<void()>& round) {
  const int duty = Setting("MVX_SOAK_DUTY");
  std::vector<Watched> watched = AwaitProcesses(run, processes_per_variant);
  const Clock::time_point end = Clock::now() + Duration();
  size_t rounds = 0;
  for (; Clock::now() < end || rounds < UsageHistory::kMinimumSamples; ++rounds) {
    const Clock::time_point start = Clock::now();
    round();
    const Json status = run.Status();
    INFO(status);
    REQUIRE(status.at("divergences") == 0);
    for (Watched& process : watched) process.history.Sample();
    std::this_thread::sleep_until(std::min(end, start + (Clock::now() - start) * 100 / duty));
  }
  fmt::print("{} requests in {} rounds\n", rounds * kRequestsPerRound, rounds);
  for (const Watched& process : watched) CheckFlat(process);
}

TEST_CASE("nginx") {
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, fmt::format("server {{ listen 127.0.0.1:{} reuseport; }}", port));
  MvxRun run(scratch, {}, Nginx(scratch, {"-g", "daemon off;"}), RunTimeLimit());
  AwaitListening(run.process(), port);
  CheckFlatUnderLoad(run, 1 + kNginxWorkers, [&] {
    CheckServesPage(scratch, Url(port, "/index.html"), kRequestsPerRound);
  });
  CheckNginxQuits(scratch, run);
}

TEST_CASE("redis") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {}, redis.Server(), RunTimeLimit());
  redis.AwaitReady(run.process());
  CheckFlatUnderLoad(run, 1, [&] {
    redis.Increment(kRequestsPerRound);
    REQUIRE(std::stoi(redis.Ask({"getdel", Redis::kCounter})) == kRequestsPerRound);
    // So that processes come and go, as well as connections.
    redis.CheckSavesInBackground(run.process());
  });
  redis.Ask({"shutdown"});
  CheckCleanEnd(run);
}

TEST_CASE("memcached") {
  const Scratch scratch;
  const Memcached memcached(scratch);
  // A cache that is small enough to fill during the warm-up.
  MvxRun run(scratch, {}, memcached.Server({"--memory-limit=4"}), RunTimeLimit());
  AwaitListening(run.process(), memcached.port());
  CheckFlatUnderLoad(run, 1, [&] { memcached.CheckServes(kRequestsPerRound); });
  run.process().Signal(SIGTERM);
  CheckCleanEnd(run);
}

}  // namespace
}  // namespace mvx::test
