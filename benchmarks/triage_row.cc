#include "benchmarks/triage_row.h"

#include <fmt/core.h>

#include <fstream>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/scratch_dir.h"
#include "benchmarks/usage.h"

namespace mvx::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr char kRate[] = "inputs";
constexpr char kMemory[] = "memory";

// The fastest of a few runs says how many steps take 10 ms on this machine.
std::string StepsFor10Ms(const std::string& target) {
  constexpr long kSteps = 100'000'000;
  Seconds least = Seconds::max();
  for (int i = 0; i < 3; ++i) {
    const Process process({target, std::to_string(kSteps), "/dev/null"});
    Await(kGrace, [&] { return process.HasEnded(); });
    least = std::min<Seconds>(least, CpuTime({process.pid()}));
  }
  return std::to_string(static_cast<long>(kSteps * 0.010 / least.count()));
}

// Of mvx and its workers, which last for the whole triage.
double PeakMemory(pid_t pid) {
  double sum = PeakResidentKib(pid).value_or(0);
  std::ifstream workers(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t worker = 0; workers >> worker;) sum += PeakResidentKib(worker).value_or(0);
  return sum;
}

Figures Measure(const Column& column, const std::string& target, int inputs) {
  const bool native = column.name == kNative;
  if (!native && column.name != "2-variants") return {};
  static const std::string steps = StepsFor10Ms(target);
  const ScratchDir corpus;
  const ScratchDir output;
  for (int i = 0; i < inputs; ++i) corpus.Write(std::to_string(i), std::to_string(i));

  const Clock::time_point start = Clock::now();
  const Process process(native ? Command{"sh", "-c", R"(find "$0" -type f | xargs -P2 -n1 "$@")",
                                         corpus.path(), target, steps}
                               : Command{column.prefix.front(), "triage", corpus.path(), "-o",
                                         output.path(), "-j2", "--", target, steps, "@@"});
  double memory = 0;
  Await(kGrace + std::chrono::milliseconds(100) * inputs, [&] {
    if (!native) memory = std::max(memory, PeakMemory(process.pid()));
    return process.HasEnded();
  });
  Figures figures{{kRate, inputs / Seconds(Clock::now() - start).count()}};
  const std::string printed = process.Finish(kGrace);
  if (native) return figures;
  if (printed.find(fmt::format(": {} clean", inputs)) == std::string::npos)
    throw NoResult("not all inputs were clean");
  figures[kMemory] = memory;
  return figures;
}

}  // namespace

Row TriageRow(const std::filesystem::path& programs, int inputs) {
  return {.name = fmt::format("triage-{}", inputs),
          .metrics = {{.name = kRate, .unit = "/s", .higher_is_better = true},
                      {.name = kMemory, .unit = "KiB"}},
          .measure = [target = programs / "short_target", inputs](const Column& column,
                                                                  std::chrono::seconds) {
            return Measure(column, target, inputs);
          }};
}

}  // namespace mvx::bench
