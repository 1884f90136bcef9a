#include "benchmarks/loop_rows.h"

#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "benchmarks/await.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

using std::chrono::seconds;
using std::filesystem::path;

constexpr char kTime[] = "time";
constexpr char kRing[] = "ring";
constexpr char kSpscQueue[] = "spsc_queue";
constexpr double kNanosecondsPerMicrosecond = 1000;

Column Natively() { return {std::string(kNative), {}}; }

// Trains on a short run of a loop, and returns the options that enforce the policy.
Command LearnPolicy(const Column& column, Command loop, const ScratchDir& files) {
  const std::string policy = files.path() / "policy.json";
  loop.at(1) = "0.01";
  loop.insert(loop.begin(), {column.prefix.front(), "flow", "learn", "-o", policy, "--"});
  Process(loop).Finish(kGrace);
  return {"--flow", policy};
}

double Nanoseconds(const Column& column, const path& loop, std::chrono::duration<double> duration,
                   Command arguments, seconds grace = kGrace) {
  arguments.insert(arguments.begin(), {loop, std::to_string(duration.count())});
  const ScratchDir files;
  const Subject subject(column, arguments,
                        column.needs_policy ? LearnPolicy(column, arguments, files) : Command{});
  return std::strtod(subject.Finish(std::chrono::ceil<seconds>(duration) + grace).c_str(), nullptr);
}

Row LoopRow(const std::string& name, const path& loop, const Command& arguments) {
  return {name, {{kTime, "ns"}}, [=](const Column& column, seconds duration) -> Figures {
            return {{kTime, Nanoseconds(column, loop, duration, arguments)}};
          }};
}

Figures TimeSpawning(const Column& column, const path& programs, seconds duration, Command child) {
  child.insert(child.begin(), "spawn");
  return {{kTime, Nanoseconds(column, programs / "call_loop", duration, child) /
                      kNanosecondsPerMicrosecond}};
}

std::string MakeFifo(const path& name) {
  if (mkfifo(name.c_str(), 0600) != 0)
    throw std::system_error(errno, std::generic_category(), name);
  return name;
}

}  // namespace

Row CallRow(const path& programs, const std::string& call) {
  return LoopRow(call, programs / "call_loop", {call});
}

Row DdRow(const path& programs) {
  constexpr int kBytes = 200'000;
  auto measure = [=](Column column, seconds duration) -> Figures {
    const ScratchDir files;
    if (column.traces)
      column.prefix.insert(column.prefix.end(), {"-o", files.path() / "trace", "--"});
    Command command = column.Wrap({"dd", "bs=1", "count=" + std::to_string(kBytes), "if=/dev/zero",
                                   "of=/dev/null", "status=none"},
                                  column.FileOptions(files.path()));
    command.insert(command.begin(), "spawn");
    // Under strace, one run can take minutes, and the loop makes at least two.
    return {
        {kTime,
         Nanoseconds(Natively(), programs / "call_loop", duration, command, 30 * kGrace) / kBytes}};
  };
  return {"dd", {{kTime, "ns/byte"}}, measure};
}

Row StartUpRow(const path& programs) {
  auto measure = [=](const Column& column, seconds duration) {
    // Writing a summary would add to the time. A divergence shows in the exit status.
    const ScratchDir files;
    return TimeSpawning(Natively(), programs, duration,
                        column.Wrap({"/bin/true"}, column.FileOptions(files.path())));
  };
  return {"start-up", {{kTime, "µs"}}, measure};
}

Row ForkExecRow(const path& programs) {
  auto measure = [=](const Column& column, seconds duration) {
    return TimeSpawning(column, programs, duration, {"/bin/true"});
  };
  return {"fork-exec", {{kTime, "µs"}}, measure};
}

Row PingPongRow(const path& programs) {
  auto measure = [=](const Column& column, seconds duration) -> Figures {
    const ScratchDir fifos;
    const std::string ping = MakeFifo(fifos.path() / "ping");
    const std::string pong = MakeFifo(fifos.path() / "pong");
    const Process echo({"dd", "bs=1", "if=" + ping, "of=" + pong});
    return {
        {kTime, Nanoseconds(column, programs / "call_loop", duration, {"ping-pong", ping, pong})}};
  };
  return {"ping-pong", {{kTime, "ns"}}, measure};
}

Row RingRow(const path& programs) {
  auto measure = [=](const Column& column, seconds duration) {
    Figures figures;
    for (const char* queue : {kSpscQueue, kRing}) {
      figures[queue] = Nanoseconds(column, programs / "ring_loop", duration / 2.0, {queue});
    }
    return figures;
  };
  return {.name = "ring",
          .metrics = {{kSpscQueue, "ns/message"},
                      {.name = kRing, .unit = "ns/message", .baseline = kSpscQueue}},
          .measure = measure,
          .native_only = true};
}

Row WaitRow(const path& programs, const std::string& kind) {
  auto measure = [=](const Column& column, seconds duration) -> Figures {
    constexpr double kNanosecondsPerMillisecond = 1e6;
    return {{kTime, Nanoseconds(column, programs / "compute_loop", duration, {kind}) /
                        kNanosecondsPerMillisecond}};
  };
  return {"wait-" + kind,
          {{.name = kTime, .unit = "ms", .comparison = Metric::Comparison::kDifference}},
          measure};
}

Row SharedTableRow(const path& programs) {
  return LoopRow("shared-table", programs / "compute_loop", {"table"});
}

Row MappingsRow(const path& programs, int count) {
  const std::string number = std::to_string(count);
  return LoopRow("mappings-" + number, programs / "mapping_loop", {number});
}

Row ScaleRow(const path& programs, const std::string& kind, int count) {
  const std::string number = std::to_string(count);
  return LoopRow(kind + "-" + number, programs / "scale_loop", {kind, number});
}

}  // namespace mvx::bench
