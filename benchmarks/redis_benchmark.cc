#include "benchmarks/redis_benchmark.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/process.h"

namespace mvx::bench {
namespace {

constexpr int64_t kWarmUpRequests = 5'000;

double Field(const std::string& csv, std::string_view name) {
  const size_t header_end = csv.find('\n');
  std::istringstream names(csv.substr(0, header_end));
  std::istringstream values(csv.substr(header_end + 1));
  for (std::string key, value; std::getline(names, key, ',') && std::getline(values, value, ',');) {
    if (key == name && value.starts_with('"')) return std::strtod(value.c_str() + 1, nullptr);
  }
  throw NoResult("redis-benchmark printed no " + std::string(name));
}

Load Run(uint16_t port, const char* test, int64_t requests, std::chrono::seconds limit) {
  const Process client({"redis-benchmark", "-h", "127.0.0.1", "-p", std::to_string(port), "--csv",
                        "-c", std::to_string(kConnections), "-t", test, "-n",
                        std::to_string(requests)});
  return ParseRedisBenchmarkOutput(client.Finish(limit));
}

}  // namespace

Load RunRedisBenchmark(uint16_t port, std::chrono::seconds duration) {
  // redis-benchmark takes a count and no time, so the warm-up's rate decides the count.
  const double rate = Run(port, "set", kWarmUpRequests, kGrace).per_second;
  const int64_t requests = std::max<int64_t>(kConnections, rate * duration.count());
  Load load = Run(port, "get", requests, 2 * duration + kGrace);
  load.requests = kWarmUpRequests + requests;
  return load;
}

Load ParseRedisBenchmarkOutput(const std::string& output) {
  return {.per_second = Field(output, R"("rps")"),
          .p99_microseconds = 1000 * Field(output, R"("p99_latency_ms")")};
}

}  // namespace mvx::bench
