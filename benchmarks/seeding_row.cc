#include "benchmarks/seeding_row.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/subject.h"
#include "benchmarks/timing_client.h"

namespace mvx::bench {
namespace {

constexpr char kLongest[] = "longest";
constexpr char kTypical[] = "typical";
constexpr char kJoining[] = "joining";
// With its key and its entry, such a value takes about 500 bytes.
constexpr int kValueSize = 400;
constexpr int kKeysPerMegabyte = 2000;
constexpr std::chrono::seconds kLongestStep{120};

Figures Measure(const Column& column, int megabytes) {
  const bool native = column.name == kNative;
  if (!native && (column.variants != 2 || std::ranges::count(column.prefix, "--lockstep") != 0))
    return {};

  const uint16_t port = FreePort();
  const Subject subject(
      column, {"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port), "--save", "",
               "--enable-debug-command", "local"});
  subject.process().AwaitReady([&] { return LoopbackSocket(port).Connect(); });
  Process({"redis-cli", "-p", std::to_string(port), "debug", "populate",
           std::to_string(megabytes * kKeysPerMegabyte), "key", std::to_string(kValueSize)})
      .Finish(kLongestStep);
  TimingClient client(port, 50, {"INCR counter\r\n", ":", "\r\n"});

  std::array<double, 5> waits{};
  std::array<double, waits.size()> durations{};
  for (size_t i = 0; i < waits.size(); ++i) {
    if (!native) Process(subject.Control("drop", std::to_string(i + 1))).Finish(kLongestStep);
    const auto start = std::chrono::steady_clock::now();
    const Process join(native ? Command{"true"} : subject.Control("join", "--timeout=60"));
    waits[i] = client.LongestWaitDuring(join);
    durations[i] =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    join.Finish(kGrace);
  }
  if (subject.process().Errors().find("diverged") != std::string::npos)
    throw NoResult("a follower diverged");
  std::ranges::sort(waits);
  std::ranges::sort(durations);
  return {{kLongest, waits.back()},
          {kTypical, waits[waits.size() / 2]},
          {kJoining, durations[waits.size() / 2]}};
}

}  // namespace

Row SeedingRow(int megabytes) {
  constexpr auto kDifference = Metric::Comparison::kDifference;
  return {.name = fmt::format("seeding-{}m", megabytes),
          .metrics = {{.name = kLongest, .unit = "ms", .comparison = kDifference},
                      {.name = kTypical, .unit = "ms", .comparison = kDifference},
                      {.name = kJoining, .unit = "ms", .comparison = kDifference}},
          .measure = [megabytes](const Column& column, std::chrono::seconds) {
            return Measure(column, megabytes);
          }};
}

}  // namespace mvx::bench
