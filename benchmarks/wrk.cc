#include "benchmarks/wrk.h"

#include <cstdlib>
#include <string_view>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/process.h"

namespace mvx::bench {

double RunWrk(uint16_t port, std::chrono::seconds duration) {
  const Process wrk({"wrk", "--threads", "1", "--connections", "64", "--duration",
                     std::to_string(duration.count()),
                     "http://127.0.0.1:" + std::to_string(port) + "/index.html"});
  return ParseWrkOutput(wrk.Finish(duration + kGrace));
}

double ParseWrkOutput(const std::string& output) {
  // wrk prints these lines only when it has something to count, and exits with 0 regardless.
  for (const std::string_view failure : {"Socket errors:", "Non-2xx or 3xx responses:"}) {
    if (const size_t start = output.find(failure); start != std::string::npos) {
      throw NoResult("wrk: " + output.substr(start, output.find('\n', start) - start));
    }
  }
  constexpr std::string_view kLabel = "Requests/sec:";
  const size_t label = output.find(kLabel);
  if (label == std::string::npos) throw NoResult("wrk printed no throughput");
  return std::strtod(output.c_str() + label + kLabel.size(), nullptr);
}

}  // namespace mvx::bench
