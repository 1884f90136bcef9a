#include "benchmarks/replay_row.h"

#include <cstdint>
#include <filesystem>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/no_result.h"
#include "benchmarks/servers.h"
#include "benchmarks/subject.h"
#include "benchmarks/summary.h"

namespace mvx::bench {
namespace {

using Clock = std::chrono::steady_clock;
using std::filesystem::file_size;

constexpr char kTime[] = "time";
constexpr char kRecordMemory[] = "record-memory";
constexpr char kLargeRecordMemory[] = "record-memory-10x";
constexpr char kReplayMemory[] = "memory";
constexpr char kLargeReplayMemory[] = "memory-10x";
constexpr char kSummary[] = "summary.json";
constexpr std::chrono::seconds kLoadStep{1};

struct Cost {
  std::chrono::duration<double> time{};
  double peak_kib = 0;
};

struct Trial {
  uintmax_t bytes = 0;
  Cost recording;
  Cost replay;
};

Cost Replay(const Column& column, const std::filesystem::path& recording,
            std::chrono::milliseconds limit) {
  const ScratchDir files;
  const Clock::time_point start = Clock::now();
  const Process replay({column.prefix.front(), "replay", recording, "--summary",
                        files.path() / kSummary, "--report-dir", files.path() / "reports"});
  Cost cost;
  // The peak that wait4 reports would be the largest of mvx's and the follower's.
  Await(limit, [&] {
    cost.peak_kib = PeakResidentKib(replay.pid()).value_or(cost.peak_kib);
    return replay.HasEnded();
  });
  cost.time = Clock::now() - start;
  replay.Finish({});
  RequireCleanSummary(files.Read(kSummary), 2);
  return cost;
}

Trial RecordAndReplay(const Column& column, uintmax_t least_bytes) {
  const Server server = Nginx();
  const ScratchDir files;
  const uint16_t port = FreePort();
  const Clock::time_point start = Clock::now();
  const Subject subject(column, server.prepare(files, port));
  subject.process().AwaitReady([&] { return LoopbackSocket(port).Connect(); });

  Trial trial;
  do {
    server.load(port, kLoadStep);
    const uintmax_t bytes = file_size(subject.recording());
    if (bytes == trial.bytes) throw NoResult("the recording does not grow");
    trial.bytes = bytes;
  } while (trial.bytes < least_bytes);
  trial.recording.peak_kib = PeakResidentKib(subject.process().pid()).value_or(0);
  subject.Stop(server.stop_signal);
  trial.recording.time = Clock::now() - start;

  trial.replay = Replay(column, subject.recording(),
                        std::chrono::ceil<std::chrono::seconds>(2 * trial.recording.time) + kGrace);
  return trial;
}

Figures Measure(const Column& column, std::chrono::seconds) {
  if (!column.records) return {};
  const Trial small = RecordAndReplay(column, 0);
  const Trial large = RecordAndReplay(column, 10 * small.bytes);
  return {{kTime, large.replay.time / large.recording.time},
          {kRecordMemory, small.recording.peak_kib},
          {kLargeRecordMemory, large.recording.peak_kib},
          {kReplayMemory, small.replay.peak_kib},
          {kLargeReplayMemory, large.replay.peak_kib}};
}

}  // namespace

Row ReplayRow() {
  return {.name = "replay",
          .metrics = {{kTime, "of the recorded run's"},
                      {kReplayMemory, "KiB"},
                      {kLargeReplayMemory, "KiB"},
                      {kRecordMemory, "KiB"},
                      {kLargeRecordMemory, "KiB"}},
          .measure = Measure};
}

}  // namespace mvx::bench
