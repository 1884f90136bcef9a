// What a program has set up in the kernel is still there after a promotion, or that is refused.
#include <catch2/catch.hpp>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"

namespace mvx::test {
namespace {

// How often the programs of programs/support/promotion.h wait, and how they ask to be skipped.
constexpr size_t kRounds = 3;
constexpr int kSkipStatus = 77;

// The mvx commands to run in each round.
using Script = std::vector<std::vector<Words>>;

const Script kThereAndBack = {
    {{"promote", "--check", "1"}},
    {{"promote", "1"}},
    {{"promote", "0"}},
};

// With three variants, so that a follower is left to compare. In the second round the state passes
// through a leader that has not set it up.
const Script kWithoutOldLeader = {
    {{"promote", "1"}, {"drop", "0"}},
    {{"promote", "2"}, {"promote", "1"}},
    {{"promote", "2"}},
};

void PlayRounds(Process& process, const std::function<void(size_t round)>& while_it_waits) {
  for (size_t round = 0; round < kRounds; ++round) {
    process.ReadUntil("ready");
    process.ReadLine();
    while_it_waits(round);
    process.Send("\n");
  }
}

// Returns nothing, and skips the test case, if this machine cannot run the program.
std::optional<std::string> NativeOutput(const Words& program, User user, Streams streams) {
  const Scratch scratch(user);
  Process process = scratch.Start(program, kTimeLimit, streams);
  if (streams == Streams::kTerminal) {
    // The echo of each line has its place in the output.
    PlayRounds(process, [](size_t) {});
  } else {
    process.Send(std::string(kRounds, '\n'));
  }
  const Outcome native = process.Wait();
  INFO("natively: " << native);
  if (native.status == kSkipStatus) {
    Skip(native.command + ": " + native.out.substr(0, native.out.find('\n')));
    return std::nullopt;
  }
  REQUIRE(native.status == 0);
  return native.out;
}

// On a terminal, what mvx says about a promotion is among the program's output.
std::string WithoutMvxLines(const std::string& text) {
  std::string kept;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("mvx:")) kept += line + "\n";
  }
  return kept;
}

// Like CheckAllAgreed, after variant 0 has been dropped.
void CheckOthersAgreed(const RunResult& result) {
  INFO(result);
  REQUIRE(result.outcome.status == 0);
  CHECK(result.summary.at("divergences") == 0);
  CHECK(result.reports.empty());
  CHECK(result.variant(0).at("state") == "dropped");
  for (size_t id = 1; id < result.summary.at("variants").size(); ++id) {
    CHECK(result.variant(id).at("state") == "exited");
    CHECK(result.variant(id).at("lag") == 0);
  }
  CHECK(AwaitDescendants());
}

void CheckCarriedOver(const Words& program, Streams streams = Streams::kPipes) {
  for (const Mode mode : OneModePerUser()) {
    const std::optional<std::string> native = NativeOutput(program, mode.user, streams);
    if (!native) continue;
    for (const bool drops : {false, true}) {
      CAPTURE(program, mode, drops);
      const Script& script = drops ? kWithoutOldLeader : kThereAndBack;
      const Scratch scratch(mode.user);
      MvxRun run(scratch, Options(mode, {"--variants", drops ? "3" : "2", "--failover", "on"}),
                 program, kTimeLimit, streams);
      PlayRounds(run.process(), [&](size_t round) {
        for (const Words& command : script.at(round)) scratch.Output(Concat({{Mvx()}, command}));
      });
      const RunResult result = run.Wait();
      CHECK(WithoutMvxLines(result.outcome.out) == *native);
      if (drops) {
        CheckOthersAgreed(result);
      } else {
        CheckAllAgreed(result);
      }
    }
  }
}

TEST_CASE("a program's settings last through a promotion") {
  const std::string setting =
      GENERATE("membarrier", "mlock", "dontdump", "oom-score", "coredump-filter", "thread-name",
               "speculation", "nice", "policy", "affinity", "io-priority", "timer-slack",
               "death-signal", "subreaper");
  CheckCarriedOver({Program("keeps_settings"), setting, "here"});
}

TEST_CASE("a promotion leaves settings with the threads and processes that have them") {
  const std::string place = GENERATE("in-thread", "in-child", "before-fork", "before-exec");
  CheckCarriedOver({Program("keeps_settings"), "all", place});
}

TEST_CASE("a program is the same process after a promotion") {
  const std::string kind = GENERATE("semaphore-undo", "cpu-clocks", "open-proc-files",
                                    "pids-in-proc", "credentials", "parents-death", "orphans");
  CheckCarriedOver({Program("keeps_identity"), kind});
}

TEST_CASE("a program keeps its controlling terminal through a promotion") {
  CheckCarriedOver({Program("keeps_identity"), "terminal"}, Streams::kTerminal);
}

TEST_CASE("a promotion neither loses nor repeats the kernel's notices") {
  const std::string kind =
      GENERATE("epoll-one-shot", "epoll-edge", "epoll-shared", "epoll-signalfd", "folder-multishot",
               "folder-once", "folder-spent", "queue-once", "queue-spent");
  CheckCarriedOver({Program("keeps_notices"), kind});
}

TEST_CASE("a program keeps its root folder, namespaces and pidfds through a promotion") {
  CheckCarriedOver({Program("keeps_confinement"),
                    GENERATE("namespace", "chroot", "jail", "child-in-namespace", "pidfd")});
}

TEST_CASE("a pid namespace bars a promotion by name") {
  const Scratch scratch;
  MvxRun run(scratch, kPromotableCopy, {Program("keeps_confinement"), "pid-namespace"});
  if (run.process().ReadLine() != "ready") return Skip("it cannot make namespaces");
  CHECK_THAT(scratch.Run({Mvx(), "promote", "1"}).err, Catch::Contains("pid namespace"));
  CHECK_THAT(run.Status().at("failover").at("reason").get<std::string>(),
             Catch::Contains("pid namespace"));
  run.process().Send(std::string(kRounds, '\n'));
  CheckAllAgreed(run.Wait());
}

TEST_CASE("a confined program stays confined, or its promotion is refused") {
  const Words program = {Program("keeps_confinement"), GENERATE("hidden-namespace", "landlock")};
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(program, mode);
    const std::optional<std::string> native = NativeOutput(program, mode.user, Streams::kPipes);
    if (!native) continue;
    const Scratch scratch(mode.user);
    MvxRun run(scratch, Options(mode, kPromotableCopy), program);
    int leader = 0;
    PlayRounds(run.process(), [&](size_t round) {
      const std::string other = std::to_string(1 - leader);
      if (round == 0) {
        const Outcome verdict = scratch.Run({Mvx(), "promote", "--check", other});
        INFO(verdict);
        CHECK((verdict.status == 0 || verdict.status == kFailureStatus));
      } else if (WasPromoted(scratch.Run({Mvx(), "promote", other}))) {
        leader = 1 - leader;
      }
      CHECK(run.Leader().at("id") == leader);
    });
    const RunResult result = run.Wait();
    CHECK(result.outcome.out == *native);
    CheckAllAgreed(result);
  }
}

// A run that holds a POSIX lock of the type read or write.
class LockHolder {
 public:
  static constexpr int kPromotions = 21;

  LockHolder(Mode mode, const std::string& type)
      : scratch_(mode.user),
        run_(scratch_, Options(mode, kPromotableCopy), {Program("record_lock"), type}) {
    REQUIRE(run_.process().ReadLine() == "ready");
  }

  Process StartContender() const { return scratch_.Start({Program("record_lock"), "contend"}); }

  bool IsLocked() const {
    return scratch_.Output({Program("record_lock"), "try"}) == "got it: no\n";
  }

  // Rehearses a promotion of the follower, and then asks for it.
  bool Promote() {
    const std::string other = std::to_string(1 - leader_);
    const bool rehearsed = scratch_.Run({Mvx(), "promote", "--check", other}).status == 0;
    const Outcome outcome = scratch_.Run({Mvx(), "promote", other});
    UNSCOPED_INFO(outcome);
    const bool promoted = WasPromoted(outcome);
    if (promoted) leader_ = 1 - leader_;
    return rehearsed && promoted;
  }

  void DropVariantZero() const { scratch_.Output({Mvx(), "drop", "0"}); }

  // The lock is there until the program releases it, and no longer.
  RunResult Finish() {
    CHECK(IsLocked());
    run_.process().Send("\n");
    REQUIRE(run_.process().ReadLine() == "ready");
    CHECK(!IsLocked());
    run_.process().Send("\n");
    return run_.Wait();
  }

 private:
  const Scratch scratch_;
  MvxRun run_;
  int leader_ = 0;
};

TEST_CASE("a POSIX lock is never free during a promotion") {
  const std::string type = GENERATE("read", "write");
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(type, mode);
    LockHolder holder(mode, type);
    Process contender = holder.StartContender();
    REQUIRE(contender.ReadLine() == "contending");
    // Two owners can share a read lock. A write lock may be a reason to refuse, and since a refusal
    // may take seconds, one is enough.
    int promotions = 0;
    while (promotions < LockHolder::kPromotions && holder.Promote()) ++promotions;
    if (type == "read") CHECK(promotions == LockHolder::kPromotions);
    contender.CloseInput();
    CHECK(contender.Wait().out == "contending\ngot it: no\n");
    CheckAllAgreed(holder.Finish());
  }
}

TEST_CASE("a POSIX lock on a file that nobody else has open is carried over") {
  const std::string type = GENERATE("read", "write");
  const bool drops = GENERATE(false, true);
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(type, drops, mode);
    LockHolder holder(mode, type);
    for (int promotion = 0; promotion < 3; ++promotion) {
      REQUIRE(holder.Promote());
      CHECK(holder.IsLocked());
    }
    if (drops) {
      holder.DropVariantZero();
      CheckOthersAgreed(holder.Finish());
    } else {
      CheckAllAgreed(holder.Finish());
    }
  }
}

}  // namespace
}  // namespace mvx::test
