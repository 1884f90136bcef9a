// A benchmark must not report a figure that is wrong, or one from a run that went wrong.

#include <catch2/catch.hpp>
#include <csignal>
#include <string>
#include <vector>

#include "benchmarks/await.h"
#include "benchmarks/chart.h"
#include "benchmarks/no_result.h"
#include "benchmarks/process.h"
#include "benchmarks/protocols.h"
#include "benchmarks/redis_benchmark.h"
#include "benchmarks/rounds.h"
#include "benchmarks/server_row.h"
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
  const Plan plan{.rows = {{"row", {{kThroughput, "requests/s"}}, measure}},
                  .columns = {{"native", {}}, {"other", {}}},
                  .rounds = 3};
  return RunRounds(plan, [](const std::string&) {});
}

TEST_CASE("a cell gives the median and half the range") {
  CHECK(Samples{{30, 10, 11}}.Median() == 11);
  CHECK(Samples{{40, 10, 30, 20}}.Median() == 25);
  CHECK(Samples{{90, 100, 130}}.Spread() == Approx(0.2));
}

TEST_CASE("columns take turns and are compared with native") {
  std::string order;
  const Results results = RunThreeRounds([&](const Column& column, std::chrono::seconds) {
    order += column.name[0];
    return Figures{{kThroughput, column.name == kNative ? 100.0 : 150.0}};
  });
  CHECK(order == "noonno");
  CHECK(AllHaveResults(results));
  CHECK_THAT(FormatTable(results), Contains("1.50x"));
  CHECK_THAT(FormatChart(results), Contains(">1.50<"));
}

TEST_CASE("one bad run voids its cell and no other") {
  int runs = 0;
  const Results results = RunThreeRounds([&](const Column& column, std::chrono::seconds) {
    if (column.name != kNative && ++runs == 2) throw NoResult("the reason");
    return Figures{{kThroughput, 100.0}};
  });
  const RowResult& row = results.at(0);
  CHECK(row.cells.at(0).metrics.at(kThroughput).values.size() == 3);
  CHECK_FALSE(row.VersusNative(row.cells.at(1), row.row.metrics.at(0)));
  CHECK_FALSE(AllHaveResults(results));
  CHECK_THAT(FormatTable(results), Contains("No result for row, other: the reason"));
}

TEST_CASE("a run counts only if every follower did the whole work") {
  CHECK_NOTHROW(RequireCleanSummary(Summary(0, "exited", 1000), 2));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(1, "exited", 1000), 2), Contains("diverged"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "dropped", 1000), 2), Contains("dropped"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "crashed", 1000), 2), Contains("crashed"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "exited", 500), 2), Contains("keep up"));
  CHECK_THROWS_WITH(RequireCleanSummary(Summary(0, "exited", 1000), 3), Contains("number"));
  CHECK_THROWS_AS(RequireCleanSummary("", 2), NoResult);
}

TEST_CASE("throughput counts only if no request failed") {
  const std::string rate =
      "     99%    2.50ms\n  102469 requests in 2.00s, 423MB read\n"
      "Requests/sec:  51234.50\nTransfer/sec:    211.71MB\n";
  const Load load = ParseWrkOutput(rate);
  CHECK(load.requests == 102469);
  CHECK(load.per_second == 51234.5);
  CHECK(load.p99_microseconds == 2500);
  CHECK_THROWS_AS(ParseWrkOutput("  Socket errors: connect 0, read 2\n" + rate), NoResult);
  CHECK_THROWS_AS(ParseWrkOutput("  Non-2xx or 3xx responses: 9\n" + rate), NoResult);
  CHECK_THROWS_AS(ParseWrkOutput(""), NoResult);
}

TEST_CASE("redis-benchmark's figures are found by name") {
  const Load load = ParseRedisBenchmarkOutput(R"("test","rps","p99_latency_ms")"
                                              "\n"
                                              R"("GET","900.5","1.5")");
  CHECK(load.per_second == 900.5);
  CHECK(load.p99_microseconds == 1500);
  CHECK_THROWS_AS(ParseRedisBenchmarkOutput(""), NoResult);
}

TEST_CASE("a reply counts only if it is complete and right") {
  CHECK_FALSE(NextMemcachedRequest("VALUE key 0 256\r\n"));
  CHECK_THROWS_AS(NextMemcachedRequest("END\r\n"), NoResult);
  CHECK_FALSE(NextBeanstalkdRequest("RESERVED 7 256\r\n"));
  CHECK(NextBeanstalkdRequest("RESERVED 7 256\r\n" + std::string(256, 'x') + "\r\n") ==
        "delete 7\r\n");
  CHECK_THROWS_AS(NextBeanstalkdRequest("NOT_FOUND\r\n"), NoResult);
}

TEST_CASE("a peer needs a name and a prefix") {
  CHECK(PeerColumn("tool=env A=b").Wrap({"true"}, {"--name"}) == Command{"env", "A=b", "true"});
  CHECK_THROWS(PeerColumn("tool"));
  CHECK_THROWS(PeerColumn("=env"));
}

TEST_CASE("only the expected signal may end a process") {
  const Process process({"sh", "-c", "kill -KILL $$"});
  CHECK_NOTHROW(process.Finish(kGrace, SIGKILL));
  CHECK_THROWS_AS(process.Finish(kGrace, SIGTERM), NoResult);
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
