// `--respawn`, and `mvx join` of a copy: followers that are seeded from the running leader.
#include "tests/harness/respawn.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback.h"
#include "tests/harness/promotion.h"
#include "tests/harness/redis.h"

namespace mvx::test {
namespace {

TEST_CASE("a replacement has the threads, children, memory and signals of the leader") {
  InEveryModeWithFailover([](const Scratch& scratch, Mode mode) {
    Holder run(scratch, Options(mode));
    run.Check();
    for (int i = 0; i < 2; ++i) {
      const Json replacement = run.Replace();
      CHECK(replacement.at("pids").size() == 2);
      CHECK(replacement.at("seeded") == "moved");
      run.Check();
    }
    const RunResult result = run.Finish(2);
    CHECK(result.variant(1).at("restarts") == 2);
    CHECK(result.summary.at("unwatched").at("count") == 2);
    CHECK(result.summary.at("unwatched").at("now") == false);
  });
}

TEST_CASE("a replacement is seeded in every order and layout") {
  const Words options = GENERATE(Words{"--order", "relaxed"}, Words{"--layout", "code"},
                                 Words{"--layout", "same"}, Words{"--variants", "3"});
  CAPTURE(options);
  const Scratch scratch;
  Holder run(scratch, options);
  run.Check();
  run.Replace();
  run.Finish(1);
}

TEST_CASE(
    "repeats of a leak share a report, and a replacement detects a use of the leader's address") {
  const Scratch scratch;
  Holder run(scratch, {});
  std::string address;
  for (unsigned leaks = 1; leaks <= 3; ++leaks) {
    address = run.Ask("leak");
    AwaitReplacement(run, 1, leaks);
  }
  CHECK(run.Ask("at " + address) == "0");
  AwaitReplacement(run, 1, 4);
  const RunResult result = run.Finish(4);
  REQUIRE(result.reports.size() == 2);
  for (const Json& report : result.reports)
    CHECK(report.at("count") == (report.at("kind") == "data" ? 3 : 1));
}

TEST_CASE("a pointer that has been missed is no divergence, and is moved the next time") {
  const std::string form = GENERATE("unaligned", "tagged");
  const Scratch scratch;
  Holder run(scratch, {});
  run.Replace();
  CHECK(run.Ask(form) == "0");
  AwaitReplacement(run, 1, 2);
  CHECK(run.Ask(form) == "0");
  const RunResult result = run.Finish(1);
  CHECK(result.variant(1).at("restarts") == 2);
  CHECK_THAT(result.outcome.err, Catch::Contains("pointer that was not moved"));
}

TEST_CASE("pairs of small numbers are not taken for pointers") {
  const Scratch scratch;
  Holder run(scratch, {});
  REQUIRE(run.Ask("fill") == "filled");
  const std::string hash = run.Ask("sum");
  run.Replace();
  CHECK(run.Ask("sum") == hash);
  run.Finish(1);
}

TEST_CASE("a snapshot cuts no call short, and needs none") {
  const Scratch scratch;
  Holder run(scratch, {"--variants", "3"});
  SECTION("a sleep") {
    REQUIRE(run.Ask("nap") == "napping");
    run.Replace();
    CHECK(run.process().ReadLine() == "slept");
  }
  SECTION("a write that has sent a part") {
    // Waiting on the run itself would read its output.
    run.process().Send("flood\n");
    scratch.Output({Mvx(), "join"});
    const std::string text = run.process().ReadLine();
    REQUIRE(text.size() == (1 << 20) - 1);
    size_t right = 0;
    while (right < text.size() && text[right] == static_cast<char>('a' + right % 23)) ++right;
    CHECK(right == text.size());
    run.Replace();
  }
  SECTION("a computation") {
    REQUIRE(run.Ask("spin") == "spinning");
    run.Replace();
  }
  CHECK(run.Finish(1).variant(2).at("state") == "exited");
}

TEST_CASE("a stalled follower is replaced") {
  const Scratch scratch;
  Holder run(scratch, {"--stall-timeout", "0.3", "--lockstep", "all", "--on-divergence", "drop"});
  SignalDescendant(VariantIn(run.Status(), 1).at("pids").at(0), SIGSTOP);
  run.Check();
  AwaitReplacement(run, 1, 1);
  CHECK(run.Finish(1).reports.at(0).at("kind") == "stall");
}

TEST_CASE("a follower that is dropped, or lost without --respawn, stays away") {
  const bool drops = GENERATE(false, true);
  const Scratch scratch;
  Holder run(scratch, drops ? Words{} : kNoRespawn);
  drops ? void(scratch.Output({Mvx(), "drop", "1"})) : KillVariant(run, 1);
  run.process().WaitUntil("a gap", [&] { return run.Status().at("unwatched").at("now") == true; });
  run.Check();
  CHECK_FALSE(run.Status().contains("respawn"));
  CHECK_THAT(scratch.Output({Mvx(), "status"}), Catch::Contains("has been unwatched since"));

  // The leader has gone alone meanwhile.
  CHECK(scratch.Output({Mvx(), "join"}) == "variant 2 has joined\n");
  CHECK(run.Finish(drops ? 0 : 1, 2).variant(1).at("restarts") == 0);
}

TEST_CASE("a follower that waits for its replacement can be dropped") {
  const Scratch scratch;
  Holder run(scratch, {});
  // No snapshot can be taken of a leader that is stopped.
  const pid_t leader = run.Status().at("variants").at(0).at("pids").at(0);
  SignalDescendant(leader, SIGSTOP);
  KillVariant(run, 1);
  run.process().WaitUntil("the loss", [&] { return run.Status().contains("respawn"); });
  scratch.Output({Mvx(), "drop", "1"});
  run.process().WaitUntil("the end of it", [&] { return !run.Status().contains("respawn"); });
  SignalDescendant(leader, SIGCONT);
  run.Check();
  CHECK(run.Status().at("unwatched").at("now") == true);
}

TEST_CASE("a copy joins a run that has never had a follower, and detects a leak") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    Holder run(scratch, Options(mode, {"--variants", "1"}));
    run.Check();
    scratch.Output({Mvx(), "join"});
    run.Check();
    run.Ask("leak");
    AwaitReplacement(run, 1, 1);
    CHECK(run.Finish(1).reports.at(0).at("kind") == "data");
  });
}

TEST_CASE("more copies join over a run's life than it has room for at once") {
  const Scratch scratch;
  Holder run(scratch, {});
  constexpr size_t kLast = 20;
  for (size_t id = 2; id <= kLast; ++id) {
    scratch.Output({Mvx(), "drop", std::to_string(id - 1)});
    run.Check();
    REQUIRE(scratch.Output({Mvx(), "join"}) == fmt::format("variant {} has joined\n", id));
  }
  run.Finish(0, kLast);
}

TEST_CASE("a join waits for a replacement that is being seeded") {
  const Scratch scratch;
  Holder run(scratch, {});
  REQUIRE(run.Ask("grow") == "grown");
  KillVariant(run, 1);
  run.process().WaitUntil("the seeding",
                          [&] { return VariantIn(run.Status(), 1).at("restarts") == 1; });
  CHECK(scratch.Output({Mvx(), "join"}) == "variant 2 has joined\n");
  const Json summary = run.Finish(1, 2).summary;
  CHECK(VariantIn(summary, 1).at("state") == "exited");
  CHECK(VariantIn(summary, 2).at("bytes_compared") > 0);
}

TEST_CASE("a moved follower never leads, and a standby does") {
  AsEachUser([](const Scratch& scratch) {
    Holder run(scratch, kPromotableCopy);
    run.Check();
    run.Replace();
    CHECK(AwaitReplacement(run, 2, 0).at("seeded") == "in place");
    const Outcome refusal = scratch.Run({Mvx(), "promote", "1"});
    CheckRefusal(refusal);
    CHECK_THAT(refusal.err, Catch::Contains("guesses"));
    CHECK(run.Status().at("failover").at("successor") == 2);
    run.Promote(2);
    run.Check();
    run.Finish(1);
  });
}

TEST_CASE("a server outlives one killed leader after another") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, kPromotableCopy, redis.Server());
  redis.AwaitReady(run.process());
  LineClient client(redis.port());
  for (int takeovers = 1; takeovers <= 3; ++takeovers) {
    Json status;
    run.process().WaitUntil("a successor", [&] {
      status = run.Status();
      return status.at("failover").at("ready") == true && !status.contains("respawn") &&
             status.at("unwatched").at("now") == false;
    });
    KillVariant(run, run.Leader().at("id"));
    run.process().WaitUntil("the takeover", [&] {
      return run.Leader().at("id") == status.at("failover").at("successor");
    });
    client.Send("incr counter");
    REQUIRE(client.Receive() == fmt::format(":{}", takeovers));
  }
  redis.Ask({"shutdown"});
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.summary.at("divergences") == 3);
}

TEST_CASE("under lockstep, the calls after a divergence wait for the replacement") {
  const Scratch scratch;
  Holder run(scratch, {"--lockstep", "sensitive", "--on-divergence", "drop"});
  run.process().Send("leak\nleak\nleak\n");
  for (int i = 0; i < 3; ++i) CHECK_THAT(run.process().ReadLine(), Catch::StartsWith("0x"));
  CHECK_THAT(run.Finish(3).outcome.err, !Catch::Contains("unwatched"));
}

TEST_CASE("under lockstep, calls go on unwatched if no replacement comes in time") {
  const Scratch scratch;
  // No snapshot can be taken while a process has its own maps open.
  MvxRun run(scratch,
             {"--lockstep", "sensitive", "--on-divergence", "drop", "--stall-timeout", "0.3"},
             {"sh", "-c", "exec 3</proc/self/maps; read line <&3; echo $line; echo later"});
  const RunResult result = run.Wait();
  INFO(result);
  CHECK_THAT(result.outcome.out, Catch::EndsWith("later\n"));
  CHECK_THAT(result.outcome.err, Catch::Contains("calls go on unwatched"));
}

}  // namespace
}  // namespace mvx::test
