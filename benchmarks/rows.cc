#include "benchmarks/rows.h"

#include <cstdlib>

#include "benchmarks/await.h"
#include "benchmarks/nginx.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

Row CallRow(const std::filesystem::path& programs, const std::string& call) {
  auto measure = [=](const Column& column, std::chrono::seconds duration) {
    const Subject loop(column, {programs / "call_loop", call, std::to_string(duration.count())});
    return std::strtod(loop.Finish(duration + kGrace).c_str(), nullptr);
  };
  return {.name = call, .unit = "ns/call", .higher_is_better = false, .measure = measure};
}

}  // namespace

std::vector<Row> AllRows(const std::filesystem::path& programs) {
  return {
      CallRow(programs, "getppid"),
      {.name = "nginx", .unit = "requests/s", .higher_is_better = true, .measure = MeasureNginx},
  };
}

}  // namespace mvx::bench
