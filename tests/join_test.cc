// A follower joins a run that is under way, catches up through its recording, and can take over.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <deque>
#include <filesystem>
#include <functional>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/counter.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/memcached.h"
#include "tests/harness/nginx.h"
#include "tests/harness/packages.h"
#include "tests/harness/recording.h"
#include "tests/harness/redis.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

using Catch::Contains;

Words JoinCommand(const Words& options = {}) { return Concat({{Mvx(), "join"}, options}); }

// Returns the new variant's id.
size_t CheckJoined(const Outcome& outcome) {
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  const std::string text = outcome.out + outcome.err;
  const size_t id = NumberAfter(text, "variant ");
  CHECK_THAT(text, Contains(fmt::format("variant {} has joined", id)));
  return id;
}

size_t Join(const Scratch& scratch, const Words& options = {}) {
  return CheckJoined(scratch.Run(JoinCommand(options)));
}

void CheckCannotJoin(const Scratch& scratch, const Words& options, const std::string& reason) {
  const Outcome outcome = scratch.Run(JoinCommand(options));
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains(reason));
}

// Runs a command that must succeed, and calls `work` again and again until it has.
Outcome RunDuring(const Scratch& scratch, const Words& command, const std::function<void()>& work) {
  Process process = scratch.Start(command);
  // A follower gains little on a leader that is flat out, and on a busy machine nothing.
  constexpr int kMostRounds = 20'000;
  for (int round = 0; round < kMostRounds && !process.HasEnded(); ++round) work();
  Outcome outcome = process.Wait();
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  return outcome;
}

void CheckAllKeptUp(const RunResult& result, int variants) {
  INFO(result);
  CheckAllAgreed(result);
  CheckFollowersKeptUp(result, variants);
}

// That variant led at the end, and mvx had nothing to tell of.
void CheckEndedAfterPromotion(const RunResult& result, size_t leader = 1) {
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.err.empty());
  CHECK(result.summary.at("divergences") == 0);
  CHECK(result.variant(leader).at("role") == "leader");
  CHECK(result.variant(leader).at("state") == "exited");
  CHECK(AwaitDescendants());
}

// A run of three_steps that has printed its lines, and waits for the end of its input.
class WaitingRun {
 public:
  explicit WaitingRun(const Words& options) : run(scratch, options, {Program("three_steps")}) {
    run.process().ReadUntil("third: old\n");
  }

  RunResult End() {
    run.process().CloseInput();
    return run.Wait();
  }

  const Scratch scratch;
  MvxRun run;
};

// Each of `updates` joins in turn and is promoted, and the build before it is dropped. An empty one
// stands for a copy of the first.
void CheckRedisUpdates(const std::string& keys, const std::string& first, const Words& updates) {
  const Scratch scratch;
  const Redis redis(scratch);
  Words server = redis.Server({"--enable-debug-command", "yes"});
  server.front() = first;
  MvxRun run(scratch, kRecordAlone, server);
  redis.AwaitReady(run.process());
  REQUIRE(redis.Ask({"debug", "populate", keys}) == "OK");
  CHECK_THAT(redis.Ask({"info", "server"}), Contains("executable:" + first));

  Counter counter(redis);
  const auto count = [&] { counter.Count(10); };
  const Words rules = {"--rules", ExampleRules("redis-debian.toml")};
  for (size_t id = 1; const std::string& update : updates) {
    CAPTURE(id);
    count();
    const Words options = update.empty() ? Words{} : Concat({Follower({update}), rules});
    REQUIRE(CheckJoined(RunDuring(scratch, JoinCommand(options), count)) == id);
    RunDuring(scratch, {Mvx(), "promote", std::to_string(id)}, count);
    RunDuring(scratch, {Mvx(), "drop", std::to_string(id - 1)}, count);
    run.process().WaitUntil("the old build to end", [&] {
      return run.Status().at("variants").at(id - 1).at("pids").empty();
    });
    count();
    CHECK_THAT(redis.Ask({"info", "server"}),
               Contains("executable:" + (update.empty() ? first : update)));
    ++id;
  }

  const std::string count_intact_keys = R"(
    local intact = 0
    for i = 0, ARGV[1] - 1 do
      local number = string.format('%d', i)
      if redis.call('get', 'key:' .. number) == 'value:' .. number then intact = intact + 1 end
    end
    return intact)";
  CHECK(redis.Ask({"eval", count_intact_keys, "0", keys}) == keys);
  redis.Ask({"shutdown"});
  const RunResult result = run.Wait();
  CheckEndedAfterPromotion(result, updates.size());
  for (size_t id = 0; id < updates.size(); ++id) CHECK(result.variant(id).at("state") == "dropped");
  if (updates.size() == 1) return;

  const RunResult replay = Replay(scratch, rules);
  CheckAllAgreed(replay);
  CHECK(replay.outcome.out == result.outcome.out);
}

TEST_CASE("Debian's newer Redis joins the older one, and takes over a million keys and a client") {
  const auto builds = FetchFromDebian({"redis-server", "redis-tools"});
  if (!builds) return;
  CheckRedisUpdates("1000000", builds->older / "usr/bin/redis-server",
                    {builds->newer / "usr/bin/redis-server"});
}

TEST_CASE("one Redis goes through three joined updates between Debian's builds") {
  const auto builds = FetchFromDebian({"redis-server", "redis-tools"});
  if (!builds) return;
  const std::string older = builds->older / "usr/bin/redis-server";
  const std::string newer = builds->newer / "usr/bin/redis-server";
  CheckRedisUpdates("10000", older, {newer, older, newer});
}

TEST_CASE("one Redis goes through three joined updates to links of other names") {
  const Scratch builds;
  Words updates;
  for (const std::string version : {"2", "3", "4"}) {
    updates.push_back(builds.work() / ("redis-server-" + version));
    std::filesystem::create_symlink("/usr/bin/redis-server", updates.back());
  }
  CheckRedisUpdates("10000", "/usr/bin/redis-server", updates);
}

TEST_CASE("a copy of Redis joins, and takes over its keys and its client") {
  CheckRedisUpdates("100000", "/usr/bin/redis-server", {""});
}

TEST_CASE("a follower that has joined can lead") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode, Concat({kRecordAlone, {"--name", "counter"}})),
               {Program("counting_server")});
    const auto check_counts = [&](const std::string& number) {
      run.process().Send("count\n");
      REQUIRE(run.process().ReadLine() == number);
    };
    check_counts("1");
    REQUIRE(Join(scratch, {"--name", "counter"}) == 1);
    check_counts("2");
    run.Promote(1);
    check_counts("3");
    run.process().CloseInput();
    const RunResult result = run.Wait();
    CheckEndedAfterPromotion(result);
    CHECK(result.outcome.out == "1\n2\n3\n");
    CHECK(result.variant(0).at("state") == "exited");
    CHECK(result.variant(0).at("lag") == 0);
  });
}

TEST_CASE("a busy worker does without its keeper until a follower has joined") {
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone, {"sh", "-c", R"("$0"; exit)", Program("counting_server")});
  const auto ask = [&](const std::string& request) {
    run.process().Send(request + "\n");
    return run.process().ReadLine();
  };
  const pid_t worker = std::stoi(ask("pid"));
  REQUIRE(run.process().ReadLine() == "1");
  REQUIRE(ChildrenOf(worker).size() == 1);
  int count = 1;
  while (!ChildrenOf(worker).empty()) REQUIRE(ask("work") == std::to_string(++count));

  REQUIRE(Join(scratch) == 1);
  if (GENERATE(false, true)) {
    REQUIRE(ask("count") == std::to_string(++count));
    run.process().WaitUntil("a new keeper", [&] { return ChildrenOf(worker).size() == 1; });
  }
  run.Promote(1);
  CHECK(ask("count") == std::to_string(++count));
  run.process().CloseInput();
  CheckEndedAfterPromotion(run.Wait());
}

TEST_CASE("a follower that has joined takes over what the program set up before") {
  const std::string state =
      GENERATE("threads", "busy-threads", "wait-for-child", "zombie", "descriptors", "directory",
               "umask", "limits", "posix-timer", "locks", "epoll-pointer", "file-mapping");
  CAPTURE(state);
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone, {Program("keeps_state"), state});
  REQUIRE(run.process().ReadLine() == "ready");
  Join(scratch);
  run.Promote(1);
  run.process().Send("...");
  const RunResult result = run.Wait();
  CheckEndedAfterPromotion(result);
  CHECK(result.outcome.out == "ready\nready\nready\nfinished\n");
}

TEST_CASE("joining repeats no effect, and leaves the recording whole") {
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone,
             {"bash", "-euc", "echo once | tee -a log; read -r line; echo $line | cat log -"});
  REQUIRE(run.process().ReadLine() == "once");
  Join(scratch);
  run.process().Send("live\n");
  const RunResult result = run.Wait();
  CheckAllKeptUp(result, 2);
  CHECK(result.outcome.out == "once\nonce\nlive\n");
  CheckReplays(scratch, result);
}

TEST_CASE("two followers join a busy nginx that has been reloaded") {
  const Scratch scratch;
  NginxSite site(scratch);
  MvxRun run(scratch, kRecordAlone, Nginx(scratch));
  site.AwaitReady(run);
  site.Reload(run);
  HttpLoad load = site.StartLoad(kTimeLimit);
  for (const size_t id : {1, 2}) {
    load.AwaitRequests(site.access_log(), 3000);
    REQUIRE(Join(scratch) == id);
  }
  load.AwaitRequests(site.access_log(), 3000);
  const LoadResult served = load.Stop();

  CheckAllKeptUp(CheckNginxQuitsInAllVariants(scratch, run), 3);
  CHECK(served.failed + served.cut_off == 0);
  CheckLoggedOnce(site.access_log(), served);
}

TEST_CASE("two followers join a busy memcached with 4 threads") {
  const Scratch scratch;
  const Memcached memcached(scratch);
  MvxRun run(scratch, kRecordAlone, memcached.Server());
  AwaitListening(run.process(), memcached.port());
  std::deque<LineClient> clients;
  for (int id = 0; id < 8; ++id) {
    clients.emplace_back(memcached.port()).Send(fmt::format("set {} 0 0 1\r\n0", id));
    REQUIRE(clients.back().Receive().value_or("closed") == "STORED");
  }
  int value = 0;
  const auto count = [&] {
    for (size_t id = 0; id < clients.size(); ++id) clients[id].Send(fmt::format("incr {} 1", id));
    const std::string next = std::to_string(++value);
    for (LineClient& client : clients) REQUIRE(client.Receive().value_or("closed") == next);
  };

  for (const size_t id : {1, 2}) {
    for (int round = 0; round < 200; ++round) count();
    REQUIRE(CheckJoined(RunDuring(scratch, JoinCommand(), count)) == id);
  }
  for (int round = 0; round < 200; ++round) count();
  run.process().Signal(SIGTERM);
  CheckAllKeptUp(run.Wait(), 3);
}

TEST_CASE("a follower joins a run that has one already") {
  WaitingRun waiting({"--record", kRecording});
  CHECK(Join(waiting.scratch) == 2);
  CheckAllKeptUp(waiting.End(), 3);
}

TEST_CASE("the rules for a follower that joins come from either command") {
  const Words rules = {"--rules", DataFile("three_steps.toml")};
  const bool given_to_run = GENERATE(true, false);
  CAPTURE(given_to_run);
  WaitingRun waiting(Concat({kRecordAlone, given_to_run ? rules : Words{}}));
  Join(waiting.scratch, Concat({kNewBuild, given_to_run ? Words{} : rules}));
  const RunResult result = waiting.End();
  CheckAllAgreed(result);
  CHECK(result.variant(1).at("rule_hits").at("build") == 1);
}

TEST_CASE("a follower that diverges does not join, and the next one can") {
  WaitingRun waiting(kRecordAlone);
  CheckCannotJoin(waiting.scratch, kNewBuild, "diverged");
  const size_t id = Join(waiting.scratch);
  const RunResult result = waiting.End();
  INFO(result);
  CHECK(CheckOneReport(result, 1).at("kind") == "data");
  CHECK(result.variant(id).at("state") == "exited");
  CHECK(result.variant(id).at("calls") == result.variant(0).at("calls"));
}

TEST_CASE("more followers join and are dropped than a run has room for at a time") {
  constexpr size_t kRoom = 16;
  constexpr size_t kLast = 2 * kRoom + 3;
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone, {"sh", "-c", R"("$0"; exit)", Program("counting_server")});
  const auto check_counts = [&](size_t number) {
    run.process().Send("count\n");
    REQUIRE(run.process().ReadLine() == std::to_string(number));
  };
  check_counts(1);
  for (size_t id = 1; id <= kLast; ++id) {
    REQUIRE(Join(scratch) == id);
    check_counts(id + 1);
    if (id != kLast) scratch.Output({Mvx(), "drop", std::to_string(id)});
  }
  CHECK_THAT(scratch.Run({Mvx(), "drop", "3"}).err, Contains("variant 3 has ended"));
  CHECK_THAT(scratch.Output({Mvx(), "promote", "--check", std::to_string(kLast)}),
             Contains(fmt::format("variant {} has made", kLast)));
  run.Promote(kLast);
  check_counts(kLast + 2);
  run.process().CloseInput();

  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.summary.at("divergences") == 0);
  REQUIRE(result.summary.at("variants").size() == kRoom);
  for (size_t row = 1; row < kRoom; ++row) {
    CHECK(result.variant(row).at("id") == kLast - (kRoom - 1) + row);
    CHECK(result.variant(row).at("state") == (row == kRoom - 1 ? "exited" : "dropped"));
  }
  CHECK(result.variant(kRoom - 1).at("role") == "leader");
  CHECK(result.variant(kRoom - 1).at("calls") == result.variant(0).at("calls"));
  CHECK(AwaitDescendants());
}

TEST_CASE("a follower keeps nothing of the one whose place it takes") {
  WaitingRun waiting({"--variants", "15", "--record", kRecording});
  CheckCannotJoin(waiting.scratch, kNewBuild, "variant 15 cannot join");
  CheckCannotJoin(waiting.scratch, kNewBuild, "variant 16 cannot join");
  REQUIRE(Join(waiting.scratch) == 17);
  const RunResult result = waiting.End();
  INFO(result);
  REQUIRE(result.reports.size() == 2);
  CHECK(result.summary.at("divergences") == 2);
  CHECK_THAT(result.outcome.err,
             Contains("variant 15 diverged") && Contains("variant 16 diverged"));
  CHECK(result.variant(15).at("id") == 17);
  CHECK(result.variant(15).at("state") == "exited");
  CHECK(result.variant(15).at("calls") == result.variant(0).at("calls"));
  CHECK(!result.variant(15).contains("join_failure"));
}

TEST_CASE("a follower that cannot catch up is given up") {
  WaitingRun waiting(kRecordAlone);
  CheckCannotJoin(waiting.scratch, {"--follower", "BUILD=stuck", "--timeout", "1"}, "catch up");
  const RunResult result = waiting.End();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(AwaitDescendants());
}

TEST_CASE("a run that another build cannot join says why, and carries on") {
  const auto [options, reason] = GENERATE(table<Words, std::string>({
      {{"--variants", "1"}, "record"},
      {Concat({kRecordAlone, {"--record-limit", "100K"}}), "stopped"},
      {{"--record", kRecording, "--lockstep", "sensitive"}, "lockstep"},
  }));
  CAPTURE(options);
  WaitingRun waiting(options);
  CheckCannotJoin(waiting.scratch, {"--follower", "BUILD=new"}, reason);
  CHECK(waiting.End().outcome.status == 0);
}

TEST_CASE("a follower with a missing program or missing rules does not join") {
  WaitingRun waiting(kRecordAlone);
  CheckCannotJoin(waiting.scratch, {"--follower", "./missing"}, "missing");
  CheckCannotJoin(waiting.scratch, {"--rules", "missing.toml"}, "missing.toml");
  CHECK(waiting.End().outcome.status == 0);
}

TEST_CASE("there is nothing to join without a live run") {
  CheckRefusal(Scratch().Run(JoinCommand()));
}

}  // namespace
}  // namespace mvx::test
