// --inject: which calls fail, how, and that every variant and every repetition sees the same.
#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kAlone = {"--variants", "1"};

Words Steps(const Words& steps) { return Concat({{Program("fallible_steps")}, steps}); }
Words Chdirs(size_t count) { return Steps(Words(count, "chdir")); }

RunResult Inject(const Scratch& scratch, const std::string& spec, const Words& program,
                 const Words& options = kAlone) {
  return RunUnderMvx(scratch, Concat({{"--inject", spec}, options}), program);
}

Words LinesWith(const std::string& text, std::string_view part) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    if (line.find(part) != std::string::npos) lines.push_back(line);
  }
  return lines;
}

// The program printed these words, one on each line, and each injection was logged and counted.
void CheckSaw(const RunResult& result, std::string words, size_t injections) {
  INFO(result);
  std::ranges::replace(words, ' ', '\n');
  REQUIRE(result.outcome.status == 0);
  CHECK(result.outcome.out == words + "\n");
  CHECK(LinesWith(result.outcome.err, "mvx: injected ").size() == injections);
  CHECK(result.summary.at("injections") == injections);
  CHECK(result.summary.at("divergences") == 0);
}

TEST_CASE("the Nth occurrence fails in every variant") {
  InEveryModeWithFailover([](const Scratch& scratch, Mode mode) {
    const RunResult result = Inject(scratch, "chdir:error=EIO:when=3", Chdirs(4), Options(mode));
    CheckSaw(result, "ok ok EIO ok", 1);
    CHECK(result.outcome.err == "mvx: injected EIO into chdir: occurrence 3 of chdir\n");
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("an injection can be spelled in several ways") {
  const auto [spec, seen, injections] = GENERATE(table<std::string, std::string, size_t>({
      {"chdir:error=EIO", "EIO EIO EIO", 3},
      {"chdir:error=EIO:when=2+", "ok EIO EIO", 2},
      {"ChDir:When=2:ERROR=enoent", "ok ENOENT ok", 1},
      {"chdir:error=13:when=1", "EACCES ok ok", 1},
      {"chdir:error=EIO:when=4", "ok ok ok", 0},
      {"chdir:error=EIO:rate=0", "ok ok ok", 0},
      {"chdir:error=EIO:rate=1", "EIO EIO EIO", 3},
      {"chdir:error=EIO:rate=100%:when=3+", "ok ok EIO", 1},
  }));
  CheckSaw(Inject(Scratch(), spec, Chdirs(3)), seen, injections);
}

TEST_CASE("a failed call has no effect") {
  const Scratch scratch;
  CheckSaw(Inject(scratch, "mkdir:error=ENOSPC", Steps({"mkdir"})), "ENOSPC", 1);
  CHECK(!std::filesystem::exists(scratch.work() / "made"));
}

TEST_CASE("a call gets a fitting error if none is chosen") {
  const RunResult result = Inject(Scratch(), "socket", Steps({"socket"}));
  INFO(result);
  CHECK_THAT(result.outcome.out, Catch::Matches("(EACCES|EMFILE|ENFILE|ENOBUFS|ENOMEM)\n"));
}

TEST_CASE("each --inject counts its own occurrences") {
  const Scratch scratch;
  const Words program = Steps({"chdir", "socket", "chdir", "socket"});
  CheckSaw(Inject(scratch, "chdir,%Network:error=EIO:when=3", program), "ok ok EIO ok", 1);
  CheckSaw(Inject(scratch, "chdir:error=EIO:when=1", program,
                  {"--inject", "%network:error=EMFILE:when=2"}),
           "EIO ok ok EMFILE", 2);
}

TEST_CASE("occurrences are counted across threads, children and execve") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const RunResult result =
        Inject(scratch, "chdir:error=EIO:when=3+",
               Steps({"chdir", "child", "thread", "child", "exec", "chdir"}), Options(mode));
    CheckSaw(result, "ok ok EIO EIO EIO", 3);
    CHECK_THAT(result.outcome.err, Contains("occurrence 5 of chdir"));
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("the dynamic linker's calls can fail, and vDSO calls cannot") {
  const Scratch scratch;
  const RunResult result = Inject(scratch, "openat:error=EIO", Chdirs(1));
  INFO(result);
  CHECK(result.outcome.status == 127);
  CHECK_THAT(result.outcome.err, Contains("error while loading shared libraries"));
  CheckSaw(Inject(scratch, "clock_gettime:error=EINVAL:when=1", Steps({"clock", "clock-call"})),
           "ok EINVAL", 1);
}

TEST_CASE("a family leaves out the calls that cannot fail") {
  // The first occurrences are the dynamic linker's. The last call is exit_group.
  const RunResult result = Inject(Scratch(), "%process:when=20+", Steps(Words(40, "getppid")));
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(LinesWith(result.outcome.out, "ok").size() == 40);
  CHECK(result.summary.at("injections") == 0);
}

TEST_CASE("close and brk fail as they do in Linux") {
  InEveryModeWithFailover([](const Scratch& scratch, Mode mode) {
    CheckSaw(Inject(scratch, "close:error=EIO:when=20", Steps({"close"}), Options(mode)), "EIO", 1);
    const RunResult result = Inject(scratch, "brk", Steps({"brk"}), Options(mode));
    INFO(result);
    CHECK(result.outcome.out == "unmoved\n");
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("a seed decides which occurrences fail") {
  const Scratch scratch;
  const auto run = [&](const Words& options) {
    return Inject(scratch, "chdir:error=EIO:rate=25%", Chdirs(400), options);
  };
  const RunResult first = run({"--variants", "1", "--seed", "7"});
  INFO(first);
  const size_t failures = LinesWith(first.outcome.out, "EIO").size();
  CHECK((failures > 60 && failures < 140));
  CHECK(LinesWith(first.outcome.err, ", seed 7").size() == failures);
  CHECK(first.summary.at("injections") == failures);
  CHECK(first.summary.at("seed") == 7);

  for (const Words& options :
       {kAlone, Words{"--variants", "3"}, Words{"--no-rewrite"}, kNewBuild}) {
    const RunResult again = run(Concat({{"--seed", "7"}, options}));
    CHECK(again.outcome.status == 0);
    CHECK(again.outcome.out == first.outcome.out);
    CHECK(again.outcome.err == first.outcome.err);
  }
  CHECK(run({"--seed", "8"}).outcome.out != first.outcome.out);

  const RunResult unseeded = run({});
  CHECK(run({}).outcome.out != unseeded.outcome.out);
  CHECK(run({"--seed", unseeded.summary.at("seed").dump()}).outcome.out == unseeded.outcome.out);
}

TEST_CASE("two builds that handle a fault differently diverge") {
  const Scratch scratch;
  CheckAllAgreed(Inject(scratch, "chdir:when=2", Steps({"careless"}), kNewBuild));
  const Json report = CheckOneReport(Inject(scratch, "chdir", Steps({"careless"}), kNewBuild), 1);
  CHECK(report.at("kind") == "data");
}

TEST_CASE("injection goes on after a promotion") {
  const Scratch scratch;
  MvxRun run(scratch, Concat({{"--inject", "chdir:error=EIO:when=2+"}, kNewBuild}),
             Steps({"chdir", "chdir", "wait", "chdir"}));
  run.process().ReadUntil("waiting\n");
  run.Promote(1);
  run.process().CloseInput();
  const RunResult result = run.Wait();
  CheckSaw(result, "ok EIO waiting EIO", 2);
  CHECK_THAT(result.outcome.err, Contains("occurrence 3 of chdir"));
}

TEST_CASE("a replay has the recorded faults") {
  const Scratch scratch;
  RunResult recorded =
      Inject(scratch, "chdir:error=EIO:when=2", Steps({"chdir", "chdir", "close", "brk"}),
             Concat({kRecordAlone, {"--inject", "close:error=EIO:when=20", "--inject", "brk"}}));
  CHECK(recorded.outcome.out == "ok\nEIO\nEIO\nunmoved\n");
  // Those lines were mvx's, not the program's.
  recorded.outcome.err.clear();
  CheckReplays(scratch, recorded);
}

TEST_CASE("mvx trace shows an injected fault") {
  const Scratch scratch;
  CHECK(scratch.Output(
            Concat({{Mvx(), "trace", "-o", "trace", "--inject", "chdir:error=EIO:when=2", "--"},
                    Chdirs(2)})) == "ok\nEIO\n");
  const Words lines = LinesWith(ReadFile(scratch.work() / "trace"), "chdir(");
  REQUIRE(lines.size() == 2);
  CHECK_THAT(lines[1], Contains("= -1 EIO"));
}

TEST_CASE("a bad injection is refused before the program starts") {
  const auto [spec, named] = GENERATE(table<std::string, std::string>({
      {"", "inject"},
      {":error=EIO", "inject"},
      {"raed", "raed"},
      {"%files", "%files"},
      {"getppid", "cannot fail"},
      {"read,exit_group", "cannot fail"},
      {"read:error=EWHAT", "EWHAT"},
      {"read:error=0", "error"},
      {"read:error=5000", "5000"},
      {"read:when=0", "when"},
      {"read:when=-1", "when"},
      {"read:when=3x", "when"},
      {"read:when=99999999999999999999", "when"},
      {"read:rate=1.5", "rate"},
      {"read:rate=101%", "rate"},
      {"read:rate=nan", "rate"},
      {"read:rate=", "rate"},
      {"read:often", "often"},
  }));
  const Outcome outcome = Inject(Scratch(), spec, Chdirs(1)).outcome;
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains(named));
}

TEST_CASE("a bad seed and a seventeenth injection are refused") {
  const Scratch scratch;
  for (const char* seed : {"many", "-1"})
    CheckRefusal(Inject(scratch, "chdir", Chdirs(1), {"--seed", seed}).outcome);
  Words others;
  for (int i = 0; i < 15; ++i) others = Concat({others, {"--inject", "socket"}});
  CheckSaw(Inject(scratch, "chdir:error=EIO", Chdirs(1), others), "EIO", 1);
  CheckRefusal(
      Inject(scratch, "chdir", Chdirs(1), Concat({others, {"--inject", "socket"}})).outcome);
}

Outcome Campaign(const Scratch& scratch, const Words& arguments) {
  return scratch.Run(Concat({{"env", "MVX=" + Mvx(), Example("inject_campaign.sh")}, arguments}));
}

TEST_CASE("a campaign over coreutils finds only what repeats") {
  const Outcome outcome = Campaign(Scratch(), {"--seeds", "2"});
  INFO(outcome);
  CHECK(outcome.status <= 1);
  CHECK(NumberAfter(outcome.out, "runs: ") >= 20);
  CHECK(NumberAfter(outcome.out, "injections: ") > 0);
  CHECK(NumberAfter(outcome.out, "not repeated: ") == 0);
}

TEST_CASE("a campaign lists a crash with the command that repeats it") {
  const Scratch scratch;
  const Outcome outcome = Campaign(scratch, {"--seeds", "6", "--inject", "chdir:rate=0.5", "--",
                                             "sh", "-c", "cd . || kill -SEGV $$"});
  INFO(outcome);
  CHECK(outcome.status == 1);
  const Words commands = LinesWith(outcome.out, " --seed ");
  REQUIRE(!commands.empty());
  CHECK(commands.size() < 6);
  CHECK(std::ssize(commands) == NumberAfter(outcome.out, "crashes: "));
  CHECK(NumberAfter(outcome.out, "not repeated: ") == 0);
  CHECK(scratch.Run({"bash", "-c", commands.front()}).status == 128 + SIGSEGV);
}

TEST_CASE("a campaign lists a hang") {
  const Outcome outcome = Campaign(Scratch(), {"--seeds", "1", "--time-limit", "1", "--inject",
                                               "chdir", "--", "tail", "-f", "/dev/null"});
  INFO(outcome);
  CHECK(outcome.status == 1);
  CHECK(NumberAfter(outcome.out, "hangs: ") == 1);
}

}  // namespace
}  // namespace mvx::test
