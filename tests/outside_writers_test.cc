// What a process outside the run stores to a mapped file reaches the followers too.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"
#include "tests/harness/recording.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

Words Beside(const std::string& way) { return {Program("beside_outsider"), way}; }

Words Outsider(const std::string& way) { return Concat({Beside(way), {"outsider"}}); }

// The outsider fills the file while the program waits for input.
void StoreThroughOutsider(Process& outsider, Process& program, const std::string& letter) {
  outsider.Send(letter);
  REQUIRE(outsider.ReadLine() == "stored");
  program.Send("x");
  CHECK(program.ReadLine() == letter + letter);
}

TEST_CASE("followers see what the leader sees of an outsider that never stops storing") {
  const std::string way = GENERATE("loads", "copies", "atomics", "rally");
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    Process outsider = scratch.Start(Outsider(way));
    REQUIRE(outsider.ReadLine() == "ready");
    const RunResult result = RunUnderMvx(scratch, Options(mode), Beside(way));
    CHECK(result.outcome.out == "finished\n");
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("the leader goes on if it loses its follower in the midst of an access") {
  const Scratch scratch;
  Process outsider = scratch.Start(Outsider("until-input-ends"));
  REQUIRE(outsider.ReadLine() == "ready");
  for (int round = 0; round < 10; ++round) {
    MvxRun run(scratch, {}, Beside("until-input-ends"));
    REQUIRE(run.process().ReadLine() == "storing");
    scratch.Output({Mvx(), "drop", "1"});
    run.process().CloseInput();
    CHECK(run.Wait().outcome.status == 0);
  }
}

TEST_CASE("a pointer that is stored beside an outsider is reported") {
  const Scratch scratch;
  Process outsider = scratch.Start(Outsider("leak"));
  REQUIRE(outsider.ReadLine() == "ready");
  const RunResult result = RunUnderMvx(scratch, {}, Beside("leak"));
  INFO(result);
  REQUIRE(result.reports.size() == 1);
  CHECK(result.reports.front().at("kind") == "data");
}

TEST_CASE("an outsider that nothing has foretold is replicated, recorded and survives promotions") {
  const Scratch scratch;
  Process outsider = scratch.Start(Outsider("after-input"));
  REQUIRE(outsider.ReadLine() == "ready");
  const bool records = GENERATE(true, false);
  MvxRun run(scratch, records ? Words{"--record", kRecording} : kPromotableCopy,
             Beside("after-input"));
  for (const std::string letter : {"a", "b", "c"}) {
    REQUIRE(run.process().ReadLine() == "waiting");
    if (!records && letter != "a") run.Promote(letter == "b" ? 1 : 0);
    StoreThroughOutsider(outsider, run.process(), letter);
  }
  const RunResult result = run.Wait();
  outsider.CloseInput();
  outsider.Wait();
  CheckAllAgreed(result);
  if (records) CheckReplays(scratch, result);
}

TEST_CASE("id agrees while nscd updates the cache that it has mapped") {
  const Scratch scratch;
  const Words wrapper = InNamespaces({"--mount", "--pid", "--fork", "--mount-proc"});
  if (scratch.Run(Concat({wrapper, {"true"}})).status != 0)
    return Skip("there are no user namespaces");
  // Each user that is looked up for the first time changes the cache under the programs' feet.
  const Words with_nscd = InShell(R"(
    set -e
    mount -t tmpfs none /run && mkdir /run/nscd && mount -t tmpfs none /var/cache/nscd
    nscd --foreground >/dev/null 2>&1 &
    until [ -S /run/nscd/socket ]; do kill -0 $!; done
    "$@")");
  const std::string script = "for user in root daemon bin sys mail nobody root; do id $user; done";
  const RunResult result = WrappedRun(scratch, Concat({wrapper, with_nscd}), {"run"},
                                      {"sh", "-c", script + "; id root bin games man lp news"})
                               .Finish();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK_THAT(result.outcome.out, Catch::StartsWith(scratch.Output({"sh", "-c", script})));
  CheckFollowersKeptUp(result);
}

}  // namespace
}  // namespace mvx::test
