// A recording goes on where the leader changes, and both a replay and a joining follower get past
// that place.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/counting_server.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/nginx.h"
#include "tests/harness/promotion.h"
#include "tests/harness/recording.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

const Words kRecord = {"--record", kRecording};
const std::string kTakenOver =
    "mvx: the recorded leader crashed or was killed once, and a follower took over\n";

// The replay's follower has come to the end of the recording, which has all of the run's output.
void CheckReplaysToEnd(const Scratch& scratch, const RunResult& original, const Words& options = {},
                       const std::string& remark = "") {
  const RunResult replay = Replay(scratch, options);
  INFO(replay);
  REQUIRE(replay.outcome.status == 0);
  CHECK(replay.outcome.out == original.outcome.out);
  CHECK(replay.outcome.err == remark);
  CHECK(replay.variant(1).at("state") == "exited");
  CHECK(replay.variant(1).at("lag") == 0);
}

// A recorded run of the program counting_server.
class RecordedServer : public CountingServer {
 public:
  explicit RecordedServer(const Words& options) : CountingServer(Concat({kRecord, options})) {}

  void JoinAndPromote(size_t id, const Words& options) {
    CheckControl(Concat({{"join"}, options}));
    CheckAnswers();
    run.Promote(id);
    CheckAnswers();
  }
};

TEST_CASE("a replay goes through promotions, with all that the program has set up") {
  const std::string state = GENERATE("threads", "busy-threads", "wait-for-child", "posix-timer",
                                     "epoll-pointer", "file-mapping", "system-v-memory");
  const bool are_copies = GENERATE(true, false);
  const Words followers = are_copies ? Words{"--variants", "3"} : Concat({kNewBuild, kNewBuild});
  CAPTURE(state, followers);
  const Scratch scratch;
  MvxRun run(scratch, Concat({kRecord, followers}), {Program("keeps_state"), state});
  for (const size_t id : {2, 1, 0}) {
    REQUIRE(run.process().ReadLine() == "ready");
    run.Promote(id);
    run.process().Send(".");
  }
  const RunResult result = run.Wait();
  CheckAllAgreed(result);
  // A replayed copy that follows another build could not open the program that the child executes.
  CheckReplaysToEnd(scratch, result,
                    !are_copies && state == "wait-for-child" ? kNewBuild : Words{});
}

TEST_CASE("a copy and another build join and replay after either has been promoted") {
  const Words first = GENERATE(Words{}, kNewBuild);
  const Words second = GENERATE(Words{}, kNewBuild);
  CAPTURE(first, second);
  RecordedServer server({"--variants", "1"});
  server.JoinAndPromote(1, first);
  server.JoinAndPromote(2, second);
  const RunResult result = server.End();
  CheckAllAgreed(result);
  CheckReplaysToEnd(server.scratch, result, second);
  CheckReplaysToEnd(server.scratch, result, {"--layout", "same"});
}

TEST_CASE("a follower that differs after a promotion is found out in the replay") {
  RecordedServer server(kNewBuild);
  server.run.Promote(1);
  server.scratch.Output({Mvx(), "drop", "0"});
  server.run.process().Send("exit-by-build\n");
  REQUIRE(server.End().outcome.status == 4);
  const RunResult copy = Replay(server.scratch);
  CHECK(CheckOneReport(copy, 1).at("kind") == "exit");
  CHECK_THAT(copy.outcome.err, Catch::Contains("another build has come to lead"));
  CHECK(Replay(server.scratch, kNewBuild).outcome.status == 4);
}

TEST_CASE("rules are turned round while another build is the recorded leader") {
  const Scratch scratch;
  WriteFile(scratch.work() / "rules.toml", "[[substitute]]\nleader = 'old'\nfollower = 'new'\n");
  const Words rules = {"--rules", "rules.toml"};
  MvxRun run(scratch, Concat({kRecord, kNewBuild, rules}),
             {"sh", "-c", "while read -r line; do echo ${BUILD:-old}; done"});
  const auto ask = [&] {
    run.process().Send("\n");
    return run.process().ReadLine();
  };
  REQUIRE(ask() == "old");
  run.Promote(1);
  REQUIRE(ask() == "new");
  run.Promote(0);
  REQUIRE(ask() == "old");
  scratch.Output({Mvx(), "join"});
  run.process().CloseInput();
  const RunResult result = run.Wait();
  CheckAllAgreed(result);
  CheckReplaysToEnd(scratch, result, rules);
}

TEST_CASE("a build that survives the recorded leader's crash goes on, and a copy crashes") {
  // A standby would take the id that the joining build is to get.
  RecordedServer server(Concat({kNoRespawn, kNewBuild}));
  server.CheckAnswers(GENERATE("segfault-if-old", "abort-if-old"));
  server.JoinAndPromote(2, kNewBuild);
  const RunResult result = server.End();
  CheckOneReport(result, 0);
  CheckReplaysToEnd(server.scratch, result, kNewBuild, kTakenOver);

  const RunResult copy = Replay(server.scratch);
  CheckOneReport(copy, 1);
  CHECK(copy.outcome.out == result.outcome.out);
}

TEST_CASE("a build that survives a crash from which nobody took over has diverged") {
  RecordedServer server({"--variants", "1"});
  server.run.process().Send(GENERATE("segfault-if-old\n", "abort-if-old\n"));
  server.End();
  CHECK(CheckOneReport(Replay(server.scratch, kNewBuild), 1).at("kind") == "crash");
}

TEST_CASE("a replay and a join go through the takeover from a killed leader") {
  RecordedServer server(Concat({kNoRespawn, GENERATE(Words{}, kNewBuild)}));
  const pid_t leader = server.run.AwaitOnlyProcess(0);
  // Its write is in doubt until it waits again.
  server.run.process().WaitUntil("the leader to wait", [&] {
    return ReadFile(fmt::format("/proc/{}/stat", leader)).find(") S ") != std::string::npos;
  });
  SignalDescendant(leader, SIGKILL);
  AwaitTakeover(server.run);
  server.CheckAnswers();
  server.JoinAndPromote(2, {});
  const RunResult result = server.End();
  CheckOneReport(result, 0);
  CheckReplaysToEnd(server.scratch, result, {}, kTakenOver);
}

TEST_CASE("a busy nginx is joined and promoted twice, and replays") {
  const Scratch scratch;
  NginxSite site(scratch);
  MvxRun run(scratch, kRecordAlone, Nginx(scratch));
  site.AwaitReady(run);
  HttpLoad load = site.StartLoad(kTimeLimit);
  for (const size_t id : {1, 2}) {
    load.AwaitRequests(site.access_log(), 500);
    scratch.Output({Mvx(), "join"});
    run.Promote(id);
  }
  load.AwaitRequests(site.access_log(), 500);
  const LoadResult served = load.Stop();
  CHECK(served.failed + served.cut_off == 0);
  const RunResult result = CheckNginxQuitsInAllVariants(scratch, run);
  CheckAllAgreed(result);
  CheckReplaysToEnd(scratch, result);
}

}  // namespace
}  // namespace mvx::test
