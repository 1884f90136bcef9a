#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "benchmarks/load.h"

namespace mvx::bench {

// Sets one key at `port` on 127.0.0.1 and then gets it for about `duration`.
Load RunRedisBenchmark(uint16_t port, std::chrono::seconds duration);

// The throughput and the latency in the output of `redis-benchmark --csv` for one test.
Load ParseRedisBenchmarkOutput(const std::string& output);

}  // namespace mvx::bench
