// A follower takes over, on request or when the leader dies, and the world sees one program.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <deque>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/counter.h"
#include "tests/harness/counting_server.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"
#include "tests/harness/promotion.h"
#include "tests/harness/redis.h"

namespace mvx::test {
namespace {

const Words kSameBuild = {"--variants", "2", "--failover", "on"};

// What the program keeps_state can check.
const Words kStates = {
    "threads", "busy-threads",      "ids",           "wait-for-child",  "kill-child",
    "zombie",  "descriptors",       "directory",     "umask",           "limits",
    "alarm",   "interval-timer",    "posix-timer",   "pending-signals", "locks",
    "owner",   "signalfd-in-epoll", "epoll-pointer", "file-mapping",    "system-v-memory"};

// Variant 0 crashed, and variant 1 led from then to the end. Whether there was time to replace the
// crashed one depends on the machine.
void CheckTakenOver(const RunResult& result) {
  INFO(result);
  CHECK(CheckOneReport(result, 0).at("kind") == "crash");
  CHECK(result.variant(0).at("restarts") == (result.variant(0).at("state") == "crashed" ? 0 : 1));
  CHECK(result.variant(1).at("state") == "exited");
  CHECK(result.variant(1).at("role") == "leader");
}

// The run ended with `status` and without a report, after variant 1 was dropped.
void CheckEndedAlone(const RunResult& result, int status = 0) {
  INFO(result);
  CHECK(result.outcome.status == status);
  CHECK(result.reports.empty());
  CHECK(result.variant(1).at("state") == "dropped");
  CHECK(AwaitDescendants());
}

TEST_CASE("after a promotion, a thread may get the tid of one that has ended") {
  const Scratch scratch(User::kRoot);
  const Words isolated = {"unshare", "--pid", "--fork", "--mount-proc"};
  if (!AmRoot() || scratch.Run(Concat({isolated, {"true"}})).status != 0)
    return Skip("a pid namespace cannot be made");
  const Outcome outcome = scratch.Run(Concat({isolated,
                                              {"sh", "-ec", R"(
    mkfifo in out
    "$0" run --failover on -- "$1" <in >out &
    exec 3>in 4<out
    read -r ready <&4
    "$0" promote 1 >/dev/null
    echo >&3
    cat <&4
    wait $!)",
                                               Mvx(), Program("reuses_tids")}}));
  INFO(outcome);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == "done\n");
}

TEST_CASE("a program keeps its state through promotion and rollback") {
  const std::string state = GENERATE(from_range(kStates));
  for (const Words& options : {kSameBuild, kNewBuild}) {
    CAPTURE(state, options);
    const Scratch scratch;
    MvxRun run(scratch, options, {Program("keeps_state"), state});
    for (const size_t next : {1, 0, 1}) {
      REQUIRE(run.process().ReadLine() == "ready");
      run.Promote(next);
      run.process().Send(".");
    }
    CHECK(run.process().ReadLine() == "finished");
    CheckAllAgreed(run.Wait());
  }
}

TEST_CASE("a program keeps its state when the leader crashes") {
  const std::string state = GENERATE(from_range(kStates));
  CAPTURE(state);
  const Scratch scratch;
  MvxRun run(scratch, kNewBuild, {Program("keeps_state"), state});
  run.process().Send(".!.");
  const RunResult result = run.Wait();
  CheckTakenOver(result);
  CHECK(result.outcome.out == "ready\nready\nready\nfinished\n");
}

TEST_CASE("promotion works in every mode") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode, kNewBuild), {Program("keeps_state"), "wait-for-child"});
    for (const size_t next : {1, 0, 1}) {
      REQUIRE(run.process().ReadLine() == "ready");
      run.Promote(next);
      run.process().Send(".");
    }
    CheckAllAgreed(run.Wait());
  });
}

TEST_CASE("other followers stay through a promotion") {
  CountingServer server(Concat({{"--variants", "2"}, kNewBuild}));
  for (const size_t next : {2, 1, 0, 2}) {
    server.run.Promote(next);
    server.CheckAnswers();
  }
  const RunResult result = server.End();
  CheckAllAgreed(result);
  for (const size_t id : {0, 1, 2}) {
    CHECK(result.variant(id).at("role") == (id == 2 ? "leader" : "follower"));
  }
}

TEST_CASE("signals reach the new leader by every way") {
  CountingServer server;
  const pid_t published = server.AskPid();
  const auto check_arrives_once = [&] {
    REQUIRE(server.run.process().ReadLine() == fmt::format("signal {}", SIGUSR1));
    server.CheckAnswers();
  };
  for (const size_t next : {1, 0}) {
    server.run.Promote(next);
    REQUIRE(server.AskPid() == published);
    SignalDescendant(published, SIGUSR1);
    check_arrives_once();
    server.run.process().Signal(SIGUSR1);
    check_arrives_once();
    for (const std::string& name : {std::string("USR1"), std::to_string(SIGUSR1)}) {
      server.CheckControl({"kill", name});
      check_arrives_once();
    }
  }
  CheckAllAgreed(server.End());
}

TEST_CASE("mvx kill sends TERM by default") {
  CountingServer server;
  server.run.Promote(1);
  CheckRefusal(server.Control({"kill", "FROBNICATE"}));
  server.CheckAnswers();
  server.CheckControl({"kill"});
  const RunResult result = server.run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 128 + SIGTERM);
  CHECK(result.reports.empty());
  CHECK(AwaitDescendants());
}

TEST_CASE("promote --check changes nothing") {
  CountingServer server;
  const Outcome verdict = server.Control({"promote", "--check", "1"});
  INFO(verdict);
  CHECK(verdict.status == 0);
  CHECK(!verdict.out.empty());
  CHECK(server.run.Leader().at("id") == 0);
  server.CheckAnswers();
  CheckAllAgreed(server.End());
}

TEST_CASE("a follower can be dropped and the leader cannot") {
  CountingServer server;
  CheckRefusal(server.Control({"drop", "0"}));
  CheckRefusal(server.Control({"drop", "7"}));
  server.CheckControl({"drop", "1"});
  server.CheckAnswers();
  CheckRefusal(server.Control({"drop", "1"}));
  server.CheckPromotionRefused("1");
  CheckEndedAlone(server.End());
}

TEST_CASE("the old leader can be dropped after a promotion") {
  CountingServer server;
  const pid_t published = server.AskPid();
  server.run.Promote(1);
  server.CheckControl({"drop", "0"});
  CHECK(server.AskPid() == published);
  server.CheckControl({"kill", "USR1"});
  CHECK(server.run.process().ReadLine() == fmt::format("signal {}", SIGUSR1));
  const RunResult result = server.End();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.variant(0).at("state") == "dropped");
  CHECK(AwaitDescendants());
}

TEST_CASE("the exit status is the last leader's") {
  CountingServer server(Concat({kNewBuild, {"--divergence-exit-code", "0"}}));
  server.run.Promote(1);
  if (GENERATE(false, true)) {
    server.Send("exit");
    CheckAllAgreed(server.run.Wait(), 7);
  } else {
    server.Send("exit-by-build");
    CHECK(CheckOneReport(server.run.Wait(), 0, 4).at("kind") == "exit");
  }
}

TEST_CASE("promotion is refused with failover off") {
  CountingServer server(GENERATE(Words{}, Concat({kNewBuild, {"--failover", "off"}})));
  server.CheckPromotionRefused("1");
  CHECK_THAT(server.Control({"promote", "1"}).err, Catch::Contains("failover"));
  CheckAllAgreed(server.End());
}

TEST_CASE("promotion of the leader or of an unknown variant is refused") {
  CountingServer server;
  server.CheckPromotionRefused("0");
  server.CheckPromotionRefused("7");
  CheckAllAgreed(server.End());
}

TEST_CASE("promotion of a dead follower is refused") {
  CountingServer server;
  SignalDescendant(server.run.AwaitOnlyProcess(1), SIGKILL);
  server.run.process().WaitUntil("the follower's end", [&] {
    server.CheckAnswers();
    return server.run.Status().at("variants").at(1).at("state") != "running";
  });
  server.CheckPromotionRefused("1");
  CHECK(CheckOneReport(server.End(), 1).at("kind") == "crash");
}

TEST_CASE("promotion of a stopped follower is refused") {
  CountingServer server;
  const pid_t follower = server.run.AwaitOnlyProcess(1);
  SignalDescendant(follower, SIGSTOP);
  server.CheckAnswers();
  CheckRefusal(server.Control({"promote", "1"}));
  CHECK(server.run.Leader().at("id") == 0);
  server.CheckAnswers();

  SignalDescendant(follower, SIGCONT);
  server.run.Promote(1);
  server.CheckAnswers();
  CheckAllAgreed(server.End());
}

TEST_CASE("promotion is refused while the program computes without calls") {
  CountingServer server;
  server.Send("compute");
  REQUIRE(server.run.process().ReadLine() == "computing");
  CheckRefusal(server.Control({"promote", "1"}));
  CHECK(server.run.Leader().at("id") == 0);

  // The follower has its own copy of the file, and would never see the change.
  server.CheckControl({"drop", "1"});
  server.scratch.Output({"sh", "-c", "printf 1 1<> flag"});
  server.CheckNextNumber();
  CheckEndedAlone(server.End());
}

TEST_CASE("the new build answers the request that crashes the leader") {
  CountingServer server;
  const pid_t published = server.AskPid();
  server.CheckAnswers(GENERATE("segfault-if-old", "abort-if-old"));
  CHECK(server.AskPid() == published);
  CheckRefusal(server.Control({"promote", "0"}));
  CheckTakenOver(server.End());
}

TEST_CASE("a follower takes over from a killed leader") {
  CountingServer server(GENERATE(kSameBuild, kNewBuild));
  const pid_t published = server.AskPid();
  // Its write is in doubt until it waits again, and so would be a read that took the next request.
  server.run.process().WaitUntil("the leader to wait", [&] {
    return ReadFile(fmt::format("/proc/{}/stat", published)).find(") S ") != std::string::npos;
  });
  SignalDescendant(published, SIGKILL);
  AwaitTakeover(server.run);
  CHECK(server.AskPid() == published);
  CheckTakenOver(server.End());
}

TEST_CASE("killing mvx after a promotion leaves no process behind") {
  const Scratch scratch;
  MvxRun run(scratch, kNewBuild, {Program("keeps_state"), "wait-for-child"});
  REQUIRE(run.process().ReadLine() == "ready");
  run.Promote(1);
  run.process().Signal(SIGKILL);
  CHECK(run.process().Wait().status == 128 + SIGKILL);
  CHECK(AwaitDescendants());
}

TEST_CASE("Redis counts each number once across promotions") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, GENERATE(kSameBuild, kNewBuild), redis.Server());
  redis.AwaitReady(run.process());
  Counter counter(redis);
  for (int promotion = 1; promotion <= 10; ++promotion) {
    Process promote = scratch.Start({Mvx(), "promote", std::to_string(promotion % 2)});
    while (!promote.HasEnded()) counter.Count(10);
    const Outcome outcome = promote.Wait();
    INFO(outcome);
    REQUIRE(outcome.status == 0);
    counter.Count();
  }
  redis.Ask({"shutdown"});
  CheckAllAgreed(run.Wait());
}

TEST_CASE("Redis counts each number once across a crash that the new build survives") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, Follower(redis.Server({"--enable-debug-command", "no"})),
             redis.Server({"--enable-debug-command", "yes"}));
  redis.AwaitReady(run.process());
  Counter counter(redis);
  counter.Count();
  counter.client.Send("DEBUG SEGFAULT");
  CHECK_THAT(counter.client.Receive().value_or("closed"), Catch::StartsWith("-ERR DEBUG"));
  counter.Count();
  redis.Ask({"shutdown"});
  CheckTakenOver(run.Wait());
}

TEST_CASE("Redis counts each number once across SIGKILL of an idle leader") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, kSameBuild, redis.Server());
  redis.AwaitReady(run.process());
  Counter counter(redis);
  counter.Count();
  SignalDescendant(run.AwaitOnlyProcess(0), SIGKILL);
  AwaitTakeover(run);
  counter.Count();
  redis.Ask({"shutdown"});
  CheckTakenOver(run.Wait());
}

TEST_CASE("Redis applies no request twice after SIGKILL under load") {
  // Where the signal lands is a matter of chance.
  CAPTURE(GENERATE(range(0, 5)));
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, kSameBuild, redis.Server());
  redis.AwaitReady(run.process());
  std::deque<Counter> counters;
  for (int id = 0; id < 32; ++id) counters.emplace_back(redis, id).Send();
  const auto load = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (Counter& counter : counters) {
        if (counter.open) counter.Receive();
        if (counter.open) counter.Send();
      }
    }
  };

  const pid_t leader = run.AwaitOnlyProcess(0);
  // Makes sure that the pid is this test's. Another process then kills it, while the load goes on.
  SignalDescendant(leader, 0);
  load(50);
  Process killer = scratch.Start({"kill", "-KILL", std::to_string(leader)});
  while (!killer.HasEnded()) load(1);
  REQUIRE(killer.Wait().status == 0);
  load(50);

  for (Counter& counter : counters) {
    if (counter.open) counter.Receive();
    const int unanswered = std::stoi(redis.Ask({"get", counter.key})) - counter.value;
    CHECK((unanswered == 0 || (unanswered == 1 && !counter.open)));
  }
  // One thread serves all clients, so one call at most is in doubt.
  CHECK(std::ranges::count(counters, false, &Counter::open) <= 1);
  redis.Ask({"shutdown"});
  CheckTakenOver(run.Wait());
}

TEST_CASE("nginx loses no request in 20 promotions and rollbacks") {
  constexpr std::chrono::seconds kLongestLoad = 2 * kTimeLimit;
  const std::string scheme = GENERATE("http", "https");
  CAPTURE(scheme);
  const Scratch scratch;
  NginxSite site(scratch, scheme);
  MvxRun run(scratch, kNewBuild, Nginx(scratch), kLongestLoad + kTimeLimit);
  site.AwaitReady(run);

  HttpLoad load = site.StartLoad(kLongestLoad);
  for (int round = 0; round < 20; ++round) {
    for (const size_t next : {1, 0}) {
      load.AwaitRequests(site.access_log(), 300);
      run.Promote(next);
    }
  }
  load.AwaitRequests(site.access_log(), 300);
  const LoadResult served = load.Stop();
  CHECK(served.failed == 0);
  CHECK(served.cut_off == 0);

  // The pid file names a process of variant 0, whichever leads.
  for (const size_t next : {1, 0}) {
    site.Reload(run);
    run.Promote(next);
    CHECK(site.Fetch("/index.html") == kPage);
  }
  CheckNginxQuitsInAllVariants(scratch, run);
  CheckLoggedOnce(site.access_log(), served);
}

}  // namespace
}  // namespace mvx::test
