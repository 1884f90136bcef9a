// Debian's databases, caches and queues, under load from their own clients.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback.h"
#include "tests/harness/memcached.h"
#include "tests/harness/postgres.h"
#include "tests/harness/redis.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

// Enough that the first call at each site, which is always slow, counts for little.
constexpr int kRequests = 30000;

// The counter that a native server finds in the files that another has left.
int CounterOnDisk(const Scratch& scratch, const Words& options) {
  const Redis redis(scratch);
  Process server = scratch.Start(redis.Server(options));
  redis.AwaitReady(server);
  return std::stoi(redis.Ask({"get", Redis::kCounter}));
}

TEST_CASE("Redis keeps an AOF and saves in the background") {
  const Words with_aof = {"--appendonly", "yes"};
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {}, redis.Server(with_aof));
  redis.AwaitReady(run.process());

  redis.Increment(kRequests);
  redis.CheckSavesInBackground(run.process());
  redis.Increment(kRequests);
  redis.Ask({"shutdown"});
  CheckCleanEnd(run);
  CHECK(CounterOnDisk(scratch, {}) == kRequests);
  CHECK(CounterOnDisk(scratch, with_aof) == 2 * kRequests);
}

TEST_CASE("Redis serves load with I/O threads") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {}, redis.Server({"--io-threads", "2", "--io-threads-do-reads", "yes"}));
  redis.AwaitReady(run.process());

  // Those threads poll, so each batch of requests waits for pre-emptions.
  constexpr int kFewerRequests = kRequests / 5;
  redis.Increment(kFewerRequests);
  CHECK(std::stoi(redis.Ask({"get", Redis::kCounter})) == kFewerRequests);
  CHECK(NumberAfter(redis.Ask({"info", "stats"}), "io_threaded_writes_processed:") > 0);
  redis.Ask({"shutdown"});
  CheckCleanEnd(run);
}

TEST_CASE("memcached serves load with 4 threads") {
  const Scratch scratch;
  const Memcached memcached(scratch);
  MvxRun run(scratch, {}, memcached.Server());
  AwaitListening(run.process(), memcached.port());

  scratch.Write("greeting", "hello");
  memcached.Client("memccp", {"greeting"});
  memcached.CheckServes(kRequests);
  CHECK_THAT(memcached.Client("memccat", {"greeting"}), Catch::StartsWith("hello"));
  run.process().Signal(SIGTERM);
  CheckCleanEnd(run);
}

TEST_CASE("beanstalkd hands out jobs in order") {
  constexpr int kJobs = 3000;
  const Scratch scratch;
  const int port = FreePort();
  MvxRun run(scratch, {}, {"beanstalkd", "-l", "127.0.0.1", "-p", std::to_string(port), "-b", "."});
  AwaitListening(run.process(), port);

  std::string bodies;
  for (int job = 0; job < kJobs; ++job) bodies += fmt::format("job {}\n", job);
  const bool came_back_in_order =
      scratch.Output({"ruby", DataFile("pass_through_queue.rb"), std::to_string(port),
                      scratch.Write("jobs", bodies)}) == bodies;
  CHECK(came_back_in_order);

  // It has no orderly way to end.
  run.process().Signal(SIGTERM);
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 128 + SIGTERM);
  CheckFollowersKeptUp(result, 2, "crashed");
  CheckPathTaken(result, {});
}

TEST_CASE("PostgreSQL runs pgbench") {
  const Scratch scratch;
  const Postgres postgres(scratch);
  MvxRun run(scratch, {}, postgres.Server(), 2 * kTimeLimit);
  postgres.AwaitReady(run.process());

  scratch.Output(postgres.Client("pgbench", {"--initialize"}));
  CHECK_THAT(scratch.Output(postgres.Client("pgbench", {"--client=4", "--transactions=500"})),
             Catch::Contains("actually processed: 2000/2000"));
  postgres.CheckBalances(2000);
  // Asks for a fast shutdown.
  run.process().Signal(SIGINT);
  CheckCleanEnd(run);
}

TEST_CASE("SQLite processes share a database in WAL mode") {
  const Scratch scratch;
  std::string transactions = ".timeout 30000\nPRAGMA synchronous = NORMAL;\n";
  for (int i = 0; i < 2000; ++i) {
    transactions += "INSERT INTO numbers SELECT coalesce(max(n), 0) + 1 FROM numbers;\n";
  }
  scratch.Write("writer.sql", transactions);
  REQUIRE(scratch.Output({"sqlite3", "db", "PRAGMA journal_mode = WAL",
                          "CREATE TABLE numbers(n INTEGER PRIMARY KEY)"}) == "wal\n");

  MvxRun run(scratch, {}, {"sh", "-c", "for i in 1 2 3; do sqlite3 db <writer.sql & done; wait"});
  CheckCleanEnd(run);
  CHECK(scratch.Output({"sqlite3", "db", "PRAGMA integrity_check",
                        "SELECT count(*), max(n) FROM numbers"}) == "ok\n6000|6000\n");
}

}  // namespace
}  // namespace mvx::test
