#include "benchmarks/idle_rows.h"

#include <algorithm>
#include <csignal>

#include "benchmarks/await.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

using std::chrono::seconds;
using std::filesystem::path;

constexpr char kCpu[] = "cpu";
constexpr char kPerProcess[] = "per-process";
constexpr char kPerThread[] = "per-thread";
constexpr char kWholeRun[] = "whole-run";
constexpr int kThreads = 200;

Metric Added(const char* name, const char* unit) {
  return {.name = name, .unit = unit, .comparison = Metric::Comparison::kDifference};
}

// Calls `observe` with each variant's processes and with all of the run's, once they are at rest.
template <typename Observe>
Figures WhileIdle(const Column& column, const path& programs, int threads, Observe observe) {
  const Subject idler(column, {programs / "idler", std::to_string(threads)});
  idler.process().AwaitReady([&] { return !idler.process().Output().empty(); });
  const std::vector<Pids> variants = idler.SettledVariants();
  Figures figures = observe(variants, ProcessTree(idler.process().pid()));
  idler.Stop(SIGTERM);
  return figures;
}

Figures Resident(const std::vector<Pids>& variants, const Pids& run) {
  double largest = 0;
  for (const Pids& variant : variants) largest = std::max(largest, ResidentKib(variant));
  return {{kPerProcess, largest}, {kWholeRun, ResidentKib(run)}};
}

}  // namespace

Row IdleRow(const path& programs) {
  auto measure = [=](const Column& column, seconds duration) {
    return WhileIdle(
        column, programs, 0, [&](const std::vector<Pids>&, const Pids& run) -> Figures {
          const auto start = std::chrono::steady_clock::now();
          const std::chrono::nanoseconds before = CpuTime(run);
          Await(duration, [] { return false; });
          return {
              {kCpu, 100.0 * (CpuTime(run) - before) / (std::chrono::steady_clock::now() - start)}};
        });
  };
  return {"idle", {Added(kCpu, "% of a core")}, measure};
}

Row MemoryRow(const path& programs) {
  auto measure = [=](const Column& column, seconds) {
    Figures figures = WhileIdle(column, programs, 0, Resident);
    const Figures threaded = WhileIdle(column, programs, kThreads, Resident);
    figures[kPerThread] = (threaded.at(kPerProcess) - figures.at(kPerProcess)) / kThreads;
    return figures;
  };
  return {"memory",
          {Added(kPerProcess, "KiB"), Added(kPerThread, "KiB"), Added(kWholeRun, "KiB")},
          measure};
}

}  // namespace mvx::bench
