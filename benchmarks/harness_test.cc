// A benchmark must not report a figure that is wrong, or one from a run that went wrong.

#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"
#include "benchmarks/process.h"
#include "benchmarks/rounds.h"
#include "benchmarks/summary.h"
#include "benchmarks/table.h"
#include "benchmarks/wrk.h"

namespace mvx::bench {
namespace {

using Catch::Contains;

std::string Summary(int divergences, const std::string& follower_state, int follower_calls) {
  return R"({"divergences": )" + std::to_string(divergences) +
         R"(, "variants": [{"id": 0, "state": "exited", "calls": 1000}, {"id": 1, "state": ")" +
         follower_state + R"(", "calls": )" + std::to_string(follower_calls) + "}]}";
}

Results RunThreeRounds(const decltype(Row::measure)& measure) {
  const Plan plan{.rows = {{"row", "ns", false, measure}},
                  .columns = {{"native", {}}, {"other", {}}},
                  .rounds = 3};
  return RunRounds(plan, [](const std::string&) {});
}

TEST_CASE("a cell gives the median and half the range") {
  CHECK(Cell{"odd", {30, 10, 11}}.Median() == 11);
  CHECK(Cell{"even", {40, 10, 30, 20}}.Median() == 25);
  CHECK(Cell{"spread", {90, 100, 130}}.Spread() == Approx(0.2));
}

TEST_CASE("columns take turns and are compared with native") {
  std::string order;
  const Results results = RunThreeRounds([&](const Column& column, std::chrono::seconds) {
    order += column.name[0];
    return column.name == kNative ? 100 : 150;
  });
  CHECK(order == "noonno");
  CHECK(AllHaveResults(results));
  CHECK_THAT(FormatTable(results), Contains("1.50x"));
}

TEST_CASE("one bad run voids its cell and no other") {
  int runs = 0;
  const Results results = RunThreeRounds([&](const Column& column, std::chrono::seconds) {
    if (column.name != kNative && ++runs == 2) throw NoResult("the reason");
    return 100;
  });
  const RowResult& row = results.at(0);
  CHECK(row.cells.at(0).samples.size() == 3);
  CHECK_FALSE(row.RatioToNative(row.cells.at(1)));
  CHECK_FALSE(AllHaveResults(results));
  CHECK_THAT(FormatTable(results), Contains("No result for row, other: the reason"));
}

TEST_CASE("a run counts only if every follower did the whole work") {
  CHECK_NOTHROW(RequireCleanSummary(Summary(0, "exited", 1000), 2));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(1, "exited", 1000), 2), Contains("diverged"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "dropped", 1000), 2), Contains("dropped"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "exited", 500), 2), Contains("keep up"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "exited", 1000), 3), Contains("number"));
  CHECK_THROWS_AS(RequireCleanSummary("", 2), NoResult);
}

TEST_CASE("throughput counts only if no request failed") {
  const std::string rate = "Requests/sec:  51234.50\nTransfer/sec:    211.71MB\n";
  CHECK(ParseWrkOutput(rate) == 51234.5);
  CHECK_THROWS_AS(ParseWrkOutput("  Socket errors: connect 0, read 2\n" + rate), NoResult);
  CHECK_THROWS_AS(ParseWrkOutput("  Non-2xx or 3xx responses: 9\n" + rate), NoResult);
  CHECK_THROWS_AS(ParseWrkOutput(""), NoResult);
}

TEST_CASE("a process that fails or hangs gives no result") {
  CHECK(Process({"echo", "out"}).Finish(kGrace) == "out\n");
  CHECK_THROWS_WITH(Process({"sh", "-c", "echo why >&2; exit 3"}).Finish(kGrace),
                    "sh ended with status 3: why");
  CHECK_THROWS_WITH(Process({"sleep", "60"}).Finish(std::chrono::milliseconds(10)),
                    "sleep did not end in time");
}

}  // namespace
}  // namespace mvx::bench
