// Output that is no argument of any call is compared too: stores to mapped files, and what is in
// pipes.
#include <fcntl.h>
#include <linux/futex.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kLockstep = {"--lockstep", "sensitive"};

Words Stores(const std::string& kind) { return {Program("stores_to_file"), kind}; }

template <typename T>
T FirstOfLedger(const Scratch& scratch) {
  T value{};
  std::ifstream(scratch.work() / "ledger").read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

TEST_CASE("another build's stores to a mapped file are compared") {
  const std::string kind = GENERATE("synced", "unmapped", "at-exit", "only-in-old", "only-in-new");
  CAPTURE(kind);
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result = RunUnderMvx(scratch, Options(mode, kNewBuild), Stores(kind));
    CHECK(CheckOneReport(result, 1).at("kind") == "data");
  });
}

TEST_CASE("the suggested rule excuses stores to a mapped file, with a warning") {
  const Scratch scratch;
  const std::string said = RunUnderMvx(scratch, kNewBuild, Stores("synced")).outcome.err;
  REQUIRE_THAT(said, Contains("[[policy]]"));
  const std::string rules = scratch.Write("rules.toml", said.substr(said.find("[[policy]]")));
  const Scratch second;
  const RunResult result =
      RunUnderMvx(second, Concat({kNewBuild, {"--rules", rules}}), Stores("synced"));
  CheckAllAgreed(result);
  CHECK(result.variant(1).at("warnings").size() == 1);
}

TEST_CASE("builds may store the same between other calls") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result = RunUnderMvx(scratch, Options(mode, kNewBuild), Stores("other-order"));
    CheckAllAgreed(result);
    CHECK(result.variant(1).at("bytes_compared") >= 100);
  });
}

TEST_CASE("a pointer in a mapped file is reported, and lockstep keeps it in") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    CHECK(CheckOneReport(RunUnderMvx(scratch, Options(mode), Stores("pointer")), 1).at("kind") ==
          "data");
    std::filesystem::remove(scratch.work() / "ledger");
    const Outcome held = RunUnderMvx(scratch, Options(mode, kLockstep), Stores("pointer")).outcome;
    CHECK(held.status == kDivergedStatus);
    CHECK(held.out.empty());
  });
}

TEST_CASE("a replay compares stores to a mapped file") {
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, Stores("synced")));
  CHECK(CheckOneReport(Replay(scratch, kNewBuild), 1).at("kind") == "data");
}

TEST_CASE("the kernel can store in a mapped file that is being watched") {
  CheckAgreesWithNative(Stores("by-kernel"));
}

TEST_CASE("the robust mutex of a killed process is marked in a mapped file") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), Stores("robust-mutex"));
    run.process().ReadUntil("ready\n");
    SignalDescendant(run.AwaitOnlyProcess(0), SIGKILL);
    CHECK(run.Wait().summary.at("divergences") == 0);
    CHECK((FirstOfLedger<uint32_t>(scratch) & FUTEX_OWNER_DIED) != 0);
  });
}

TEST_CASE("an outsider's stores to the same page are no divergence, and survive") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    MvxRun run(scratch, kPromotableCopy, Stores("beside-outsider"));
    for (int round = 0; round < 3; ++round) {
      run.process().ReadUntil("ready\n");
      std::fstream(scratch.work() / "ledger").seekp(6 + round).put('c');
      const Outcome refusal = scratch.Run({Mvx(), "promote", "1"});
      CheckRefusal(refusal);
      CHECK_THAT(refusal.err, Contains("outside the run"));
      run.process().Send("\n");
    }
    CheckFollowersKeptUp(run.Wait());
    CHECK(ReadFile(scratch.work() / "ledger").starts_with("aaabbbccc"));
  }
}

TEST_CASE("nobody takes over from a leader that was killed among its stores") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    MvxRun run(scratch, kPromotableCopy, Stores("counting"));
    run.process().ReadUntil("ready\n");
    const pid_t leader = run.AwaitOnlyProcess(0);
    run.process().WaitUntil("it counts", [&] { return FirstOfLedger<long>(scratch) > 0; });
    SignalDescendant(leader, SIGSTOP);
    run.process().WaitUntil("it has stopped", [&] { return StateOf(leader) == 'T'; });
    const auto count = FirstOfLedger<long>(scratch);
    SignalDescendant(leader, SIGKILL);
    const RunResult result = run.Wait();
    CHECK_THAT(result.outcome.err, Contains("cannot take over") && Contains("mapped file"));
    CHECK(FirstOfLedger<long>(scratch) == count);
  }
}

TEST_CASE("a pointer that leaves a process's own pipe is reported, and lockstep keeps it in") {
  const std::string way = GENERATE("splice", "tee", "exec", "spawn", "fork", "pieces", "reopen");
  CAPTURE(way);
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const Words program = {Program("lets_pointer_out"), way};
    CHECK(CheckOneReport(RunUnderMvx(scratch, Options(mode), program), 1).at("kind") == "data");
    const Outcome held = RunUnderMvx(scratch, Options(mode, kLockstep), program).outcome;
    CHECK(held.status == kDivergedStatus);
    CHECK(held.out.empty());
  });
}

TEST_CASE("a pointer that stays in its process is no divergence") {
  CheckAgreesWithNative({Program("lets_pointer_out"), "kept"});
}

TEST_CASE("a file's name does not excuse a pointer in it") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode), {Program("lets_pointer_out"), "by-name"});
    CHECK(CheckOneReport(result, 1).at("kind") == "data");
  });
}

}  // namespace
}  // namespace mvx::test
