#include "benchmarks/wrk.h"

#include <cstdlib>
#include <string_view>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/process.h"

namespace mvx::bench {
namespace {

// The number after `label`. Sets `rest` to what follows the number.
double NumberAfter(const std::string& output, std::string_view label, char** rest = nullptr) {
  const size_t start = output.find(label);
  if (start == std::string::npos) throw NoResult("wrk printed no " + std::string(label));
  return std::strtod(output.c_str() + start + label.size(), rest);
}

double P99Microseconds(const std::string& output) {
  char* rest = nullptr;
  const double value = NumberAfter(output, " 99%", &rest);
  const std::string_view unit = rest;
  if (unit.starts_with("us")) return value;
  if (unit.starts_with("ms")) return value * 1e3;
  if (unit.starts_with('s')) return value * 1e6;
  throw NoResult("wrk printed a latency in an unknown unit");
}

double Requests(const std::string& output) {
  const size_t label = output.find(" requests in ");
  if (label == std::string::npos) throw NoResult("wrk printed no count of requests");
  return std::strtod(output.c_str() + output.rfind('\n', label) + 1, nullptr);
}

}  // namespace

Load RunWrk(const std::string& scheme, uint16_t port, std::chrono::seconds duration) {
  const Process wrk({"wrk", "--threads", "1", "--connections", std::to_string(kConnections),
                     "--latency", "--duration", std::to_string(duration.count()),
                     scheme + "://127.0.0.1:" + std::to_string(port) + "/index.html"});
  return ParseWrkOutput(wrk.Finish(duration + kGrace));
}

Load ParseWrkOutput(const std::string& output) {
  // wrk prints these lines only when it has something to count, and exits with 0 regardless.
  for (const std::string_view failure : {"Socket errors:", "Non-2xx or 3xx responses:"}) {
    if (const size_t start = output.find(failure); start != std::string::npos) {
      throw NoResult("wrk: " + output.substr(start, output.find('\n', start) - start));
    }
  }
  return {.requests = Requests(output),
          .per_second = NumberAfter(output, "Requests/sec:"),
          .p99_microseconds = P99Microseconds(output)};
}

}  // namespace mvx::bench
