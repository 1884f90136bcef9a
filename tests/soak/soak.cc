// Servers under a long load, during which no process may grow. soak.sh sets the variables.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/memcached.h"
#include "tests/harness/nginx.h"
#include "tests/harness/recording.h"
#include "tests/harness/redis.h"
#include "tests/harness/respawn.h"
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

// In KiB: the files that a process has open, with or without a name, and those in a folder.
int64_t SpaceTaken(pid_t pid, const std::filesystem::path& folder) {
  std::map<ino_t, int64_t> sizes;
  for (const std::filesystem::path& place :
       {std::filesystem::path(fmt::format("/proc/{}/fd", pid)), folder}) {
    std::error_code none;
    for (const auto& entry : std::filesystem::directory_iterator(place, none)) {
      struct stat status{};
      if (stat(entry.path().c_str(), &status) == 0 && S_ISREG(status.st_mode))
        sizes[status.st_ino] = status.st_blocks / 2;
    }
  }
  int64_t sum = 0;
  for (const auto& [inode, size] : sizes) sum += size;
  return sum;
}

TEST_CASE("respawn") {
  constexpr std::chrono::seconds kPeriod{10};
  constexpr int64_t kHistoryKib = 64 << 10;
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {"--record", kRecording, "--record-last", "64M", "--failover", "off"},
             redis.Server({"--enable-debug-command", "local"}), RunTimeLimit());
  redis.AwaitReady(run.process());
  std::vector<Watched> watched = AwaitProcesses(run, 1);
  watched.pop_back();
  std::vector<int64_t> space;
  unsigned losses = 0;
  for (const Clock::time_point end = Clock::now() + Duration();
       Clock::now() < end || losses < UsageHistory::kMinimumSamples;) {
    const Clock::time_point start = Clock::now();
    while (Clock::now() - start < kPeriod * Setting("MVX_SOAK_DUTY") / 100)
      redis.Increment(kRequestsPerRound);
    for (Watched& process : watched) process.history.Sample();
    space.push_back(SpaceTaken(run.process().pid(), scratch.state() / "mvx"));
    KillVariant(run, 1);
    AwaitReplacement(run, 1, ++losses);
    REQUIRE(run.Status().at("divergences") == losses);
    std::this_thread::sleep_until(start + kPeriod);
  }
  for (const Watched& process : watched) CheckFlat(process);
  const auto most_in_quarter = [&](size_t quarter) {
    return std::ranges::max(std::span(space).subspan(space.size() * quarter / 4, space.size() / 4));
  };
  fmt::print("{} losses, {} snapshots; files of at most {} -> {} KiB\n", losses,
             run.Status().at("snapshots").at("count").get<int>(), most_in_quarter(1),
             most_in_quarter(3));
  // A sample may come at any point between two checkpoints.
  CHECK(most_in_quarter(3) <= most_in_quarter(1) + kHistoryKib / 2);

  // The reply has the address of the object. Only the start of the heap is alike in all variants.
  redis.Ask({"debug", "populate", "100000"});
  redis.Ask({"debug", "object", "key:99999"});
  AwaitReplacement(run, 1, losses + 1);
  redis.Ask({"shutdown"});
  const RunResult result = run.Wait();
  const auto leak = std::ranges::find(result.reports, "data", [](const Json& report) {
    return report.at("kind").get<std::string>();
  });
  REQUIRE(leak != result.reports.end());
  CHECK(CheckOneReport(Replay(scratch, {}, leak->at("recording")), 1).at("signature") ==
        leak->at("signature"));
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
