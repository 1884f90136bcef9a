#include "benchmarks/server_row.h"

#include "benchmarks/loopback.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

constexpr char kP99[] = "p99";
constexpr char kLeaderCpu[] = "leader-cpu";
constexpr char kFollowerCpu[] = "follower-cpu";

struct CpuMicroseconds {
  double leader = 0;
  double followers = 0;
};

CpuMicroseconds CpuSoFar(const Subject& subject) {
  const std::vector<Pids> variants = subject.SettledVariants();
  CpuMicroseconds used;
  for (size_t i = 0; i < variants.size(); ++i) {
    (i == 0 ? used.leader : used.followers) +=
        std::chrono::duration<double, std::micro>(CpuTime(variants[i])).count();
  }
  return used;
}

Figures Measure(const Server& server, const Column& column, std::chrono::seconds duration) {
  const ScratchDir files;
  const uint16_t port = FreePort();
  const Subject subject(column, server.prepare(files, port));
  subject.process().AwaitReady([&] { return LoopbackSocket(port).Connect(); });

  const CpuMicroseconds before = CpuSoFar(subject);
  const Load load = server.load(port, duration);
  const CpuMicroseconds after = CpuSoFar(subject);
  subject.Stop(server.stop_signal);

  Figures figures = {{kThroughput, load.per_second},
                     {kP99, load.p99_microseconds},
                     {kLeaderCpu, (after.leader - before.leader) / load.requests}};
  if (const int followers = column.variants - 1; followers > 0) {
    figures[kFollowerCpu] = (after.followers - before.followers) / followers / load.requests;
  }
  return figures;
}

}  // namespace

Row ServerRow(const Server& server) {
  return {.name = server.name,
          .metrics = {{.name = kThroughput, .unit = "requests/s", .higher_is_better = true},
                      {kP99, "µs"},
                      {kLeaderCpu, "µs/request"},
                      {.name = kFollowerCpu, .unit = "µs/request", .baseline = kLeaderCpu}},
          .measure = std::bind_front(Measure, server)};
}

}  // namespace mvx::bench
