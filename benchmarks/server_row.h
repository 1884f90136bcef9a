#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <functional>
#include <string>

#include "benchmarks/load.h"
#include "benchmarks/row.h"
#include "benchmarks/scratch_dir.h"

namespace mvx::bench {

inline constexpr char kThroughput[] = "throughput";

struct Server {
  std::string name;
  // Writes the server's files and returns the command that serves `port` on 127.0.0.1.
  std::function<Command(const ScratchDir& files, uint16_t port)> prepare;
  std::function<Load(uint16_t port, std::chrono::seconds duration)> load;
  int stop_signal = SIGTERM;
};

// Throughput, p99 latency, and the CPU time per request of the leader and of the mean follower.
Row ServerRow(const Server& server);

}  // namespace mvx::bench
