// Servers with several processes go through promotions under load, and their clients notice
// nothing.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tests/harness/apache.h"
#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/postgres.h"
#include "tests/harness/promotion.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

constexpr int kPromotions = 20;
constexpr std::chrono::seconds kLongestLoad = 2 * kTimeLimit;
constexpr std::chrono::seconds kLongestRun = kLongestLoad + kTimeLimit;

// Each leader has to serve some of the load before it hands over.
void PromoteRepeatedly(const Scratch& scratch, MvxRun& run,
                       const std::function<void()>& await_progress) {
  for (int promotion = 1; promotion <= kPromotions; ++promotion) {
    CAPTURE(promotion);
    await_progress();
    run.Promote(promotion % 2);
    const Json status = run.Status();
    INFO(status);
    if (status.at("divergences") != 0) {
      std::vector<Json> reports;
      run.process().WaitUntil("a report", [&] {
        reports = ReadReports(scratch.state() / "mvx");
        return !reports.empty();
      });
      FAIL(reports.front().dump().substr(0, 4000));
    }
    for (const Json& variant : status.at("variants")) REQUIRE(variant.at("state") == "running");
  }
  await_progress();
}

// The server writes access.log, and SIGTERM ends it.
void CheckServesThroughPromotions(const Scratch& scratch, MvxRun& run, int port, bool keep_alive) {
  const std::filesystem::path access_log = scratch.work() / "access.log";
  AwaitListening(run.process(), port);
  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);

  HttpLoad load(scratch, port, kLongestLoad, keep_alive);
  PromoteRepeatedly(scratch, run, [&] { load.AwaitRequests(access_log, 100); });
  const LoadResult served = load.Stop();
  CHECK(served.failed == 0);
  CHECK(served.cut_off == 0);
  CHECK(Fetch(scratch, port, "/index.html") == kPage);

  run.process().Signal(SIGTERM);
  CheckAllAgreed(run.Wait());
  CheckLoggedOnce(access_log, served);
}

TEST_CASE("PostgreSQL fails no transaction in 20 promotions") {
  const Scratch scratch;
  const Postgres postgres(scratch);
  MvxRun run(scratch, kPromotableCopy, postgres.Server(), kLongestRun);
  postgres.AwaitReady(run.process());
  Process load = postgres.StartLoad(kLongestLoad);
  PromoteRepeatedly(scratch, run, [&] { postgres.AwaitTransactions(load, 20); });
  postgres.EndLoad(load);

  // Unlike SIGINT, this waits for the backends whose clients have only just left.
  run.process().Signal(SIGTERM);
  CheckAllAgreed(run.Wait());
}

TEST_CASE("Apache fails no request in 20 promotions") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    const int port = FreePort();
    MvxRun run(scratch, Options(mode, kPromotableCopy), PrepareApache(scratch, port), kLongestRun);
    CheckServesThroughPromotions(scratch, run, port, true);
    const std::string errors = ReadFile(scratch.work() / "error.log");
    for (const std::string level : {"warn", "error", "crit", "alert", "emerg"}) {
      CHECK_THAT(errors, !Catch::Contains(":" + level + "]"));
    }
    CHECK_THAT(errors, !Catch::Contains("exit signal"));
  }
}

TEST_CASE("gunicorn fails no request in 20 promotions") {
  constexpr int kWorkers = 2;
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    const int port = FreePort();
    scratch.Write("index.html", kPage);
    scratch.Write("page.py", R"(
def application(environment, start_response):
    with open("index.html", "rb") as file:
        page = file.read()
    start_response("200 OK", [("Content-Length", str(len(page)))])
    return [page]
)");
    const Words as_nobody = {fmt::format("--user={}", kNobody), fmt::format("--group={}", kNobody)};
    const Words gunicorn =
        Concat({{"gunicorn", fmt::format("--bind=127.0.0.1:{}", port),
                 fmt::format("--workers={}", kWorkers), "--error-logfile=error.log",
                 "--access-logfile=access.log", "--access-logformat=%(q)s %(s)s"},
                mode.user == User::kRoot ? as_nobody : Words{},
                {"page"}});
    // What Python does depends on its addresses.
    MvxRun run(scratch, Options(mode, Concat({kPromotableCopy, {"--layout", "same"}})), gunicorn,
               kLongestRun);
    // Its default workers close each connection.
    CheckServesThroughPromotions(scratch, run, port, false);
    // A worker that thinks that its parent has changed leaves, and another is started.
    CHECK(std::stoi(scratch.Output({"grep", "--count", "Booting worker", "error.log"})) ==
          kWorkers);
    CHECK_THAT(ReadFile(scratch.work() / "error.log"),
               !Catch::Contains("[ERROR]") && !Catch::Contains("[CRITICAL]"));
  }
}

}  // namespace
}  // namespace mvx::test
