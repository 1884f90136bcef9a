// mvx under a service manager, as the first process of a container, and watched by Prometheus.
#include <sched.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <regex>
#include <set>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/recording.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kContainer = InNamespaces({"--pid", "--fork", "--mount-proc"});

bool HasContainers() {
  const bool has = Scratch().Run(Concat({kContainer, {"true"}})).status == 0;
  if (!has) Skip("there are no user namespaces");
  return has;
}

// As the machine knows it.
pid_t FirstProcessOf(Process& container) { return ChildrenOf(container.pid()).at(0).pid; }

// Each metric is declared once and has its samples right after that, and no sample comes twice.
void CheckExposition(const std::string& text) {
  const std::regex declaration(R"(# TYPE (\w+) (counter|gauge))");
  const std::regex sample(R"(((\w+)(\{(\w+="([^"\\]|\\["\\n])*",?)+\})?) \d[\d.e-]*)");
  std::set<std::string> declared;
  std::set<std::string> series;
  std::string metric;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    CAPTURE(line);
    std::smatch parts;
    if (std::regex_match(line, parts, declaration)) {
      CHECK(declared.insert(metric = parts[1]).second);
    } else if (!line.starts_with("# HELP ")) {
      REQUIRE(std::regex_match(line, parts, sample));
      CHECK(parts[2] == metric);
      CHECK(series.insert(parts[1]).second);
    }
  }
  CHECK(text.ends_with('\n'));
}

TEST_CASE("sockets that are passed to mvx are the program's, in every variant") {
  const Words options = GENERATE(Words{"--variants", "1"}, Words{"--variants", "3"}, kNewBuild);
  const Scratch scratch;
  const RunResult result = WrappedRun(scratch, {Program("takes_socket")},
                                      Concat({{"run"}, options}), {Program("takes_socket")})
                               .Finish();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.out == "served\n");
  if (options.back() == "3") CheckFollowersKeptUp(result, 3);
  if (options == kNewBuild) CheckAllAgreed(result);
}

TEST_CASE("a run with passed sockets can be joined and replayed") {
  const Scratch scratch;
  WrappedRun run(scratch, {Program("takes_socket")}, Concat({{"run"}, kRecordAlone}),
                 {Program("takes_socket")});
  REQUIRE(run.process().ReadLine() == "served");
  scratch.Output({Mvx(), "join"});
  scratch.Output(Concat({{Mvx(), "join"}, kNewBuild}));
  const RunResult result = run.Finish();
  CheckAllAgreed(result);
  CheckReplays(scratch, result);
}

TEST_CASE("a LISTEN_PID that names another process is left alone") {
  Scratch scratch;
  scratch.SetVariables({"LISTEN_PID=1"});
  const RunResult result = RunUnderMvx(scratch, {}, {"printenv", "LISTEN_PID"});
  CHECK(result.outcome.out == "1\n");
  CheckFollowersKeptUp(result);
}

TEST_CASE("as pid 1, mvx ends with the program's status") {
  if (!HasContainers()) return;
  const auto [script, status, state] = GENERATE(table<std::string, int, std::string>(
      {{"exit 42", 42, "exited"}, {"kill -USR1 $$", 128 + SIGUSR1, "crashed"}}));
  const Scratch scratch;
  const RunResult result =
      WrappedRun(scratch, kContainer, {"run"}, {"sh", "-c", "echo $PPID; " + script}).Finish();
  INFO(result);
  CHECK(result.outcome.status == status);
  // unshare would pass a death by a signal on.
  CHECK(!result.outcome.killed_by_signal);
  CHECK(result.outcome.out == "1\n");
  CheckFollowersKeptUp(result, 2, state);
}

TEST_CASE("as pid 1, mvx forwards signals, also to a daemon and after a promotion") {
  if (!HasContainers()) return;
  const bool is_daemon = GENERATE(false, true);
  const Scratch scratch;
  WrappedRun run(scratch, kContainer, {"run", "--failover", "on"},
                 Concat({{Program("awaits_signal")}, is_daemon ? Words{"daemon"} : Words{}}));
  run.process().ReadLine();
  run.process().WaitUntil("one process to be left", [&] {
    const Json status = Json::parse(scratch.Output(InNamespaces({Mvx(), "status", "--json"})));
    return status.at("variants").at(0).at("pids").size() == 1;
  });
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    if (signal == SIGINT) scratch.Output(InNamespaces({Mvx(), "promote", "1"}));
    SignalDescendant(FirstProcessOf(run.process()), signal);
    CHECK(run.process().ReadLine() == "signal " + std::to_string(signal));
  }
  CheckAllAgreed(run.Finish(), is_daemon ? 7 : 0);
}

TEST_CASE("as pid 1, mvx reaps orphans, and SIGTERM ends a program that does not handle it") {
  if (!HasContainers()) return;
  const Scratch scratch;
  WrappedRun run(scratch, kContainer, {"run"},
                 {"sh", "-c", "for i in 1 2 3 4 5; do (true &); done; echo ready; read line"});
  REQUIRE(run.process().ReadLine() == "ready");
  const pid_t mvx = FirstProcessOf(run.process());
  run.process().WaitUntil("only each variant's shell to be left", [&] {
    // The shell's guard is stopped.
    return std::ranges::count_if(ChildrenOf(mvx), [](Child child) { return child.state != 'T'; }) ==
           2;
  });
  SignalDescendant(mvx, SIGTERM);
  const Outcome outcome = run.process().Wait();
  CHECK(outcome.status == 128 + SIGTERM);
  CHECK(outcome.err.empty());
}

TEST_CASE("as pid 1, a command that runs no program ends on SIGTERM") {
  if (!HasContainers()) return;
  const Scratch scratch;
  WrappedRun run(scratch, kContainer, {"run"}, {Program("awaits_signal")});
  run.process().ReadLine();
  Process watcher =
      scratch.Start(Concat({InNamespaces({"--pid", "--fork"}), {Mvx(), "status", "--watch"}}));
  watcher.ReadLine();
  SignalDescendant(FirstProcessOf(watcher), SIGTERM);
  CHECK(watcher.Wait().status == 128 + SIGTERM);
}

TEST_CASE("a container with the machine's /proc is refused") {
  if (!HasContainers()) return;
  const Outcome outcome =
      Scratch().Run(Concat({InNamespaces({"--pid", "--fork"}), {Mvx(), "run", "--", "echo"}}));
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains("/proc"));
}

TEST_CASE("a follower runs in spare time only while its leader is busy") {
  const Scratch scratch(GENERATE(true, false) && AmRoot() ? User::kRoot : User::kOrdinary);
  const bool may_come_back =
      scratch.Run({"chrt", "--idle", "0", "chrt", "--other", "0", "true"}).status == 0;
  const int policy = may_come_back ? SCHED_IDLE : SCHED_BATCH;
  MvxRun run(scratch, {}, {Program("keeps_calling")});
  run.process().ReadLine();
  const pid_t follower = run.AwaitOnlyProcess(1);
  run.process().WaitUntil("spare time", [&] { return sched_getscheduler(follower) == policy; });
  CHECK(sched_getscheduler(run.AwaitOnlyProcess(0)) == SCHED_OTHER);
  run.process().Send("x");
  run.process().WaitUntil("its share", [&] { return sched_getscheduler(follower) == SCHED_OTHER; });
  run.process().CloseInput();
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("metrics cover all runs, or the one that is named") {
  const Scratch scratch;
  const auto metrics = [&](const Words& options = {}) {
    const std::string text = scratch.Output(Concat({{Mvx(), "status", "--prometheus"}, options}));
    CheckExposition(text);
    return std::regex_replace(text, std::regex(R"(,uid="\d+")"), "");
  };
  CHECK_THAT(metrics(), Contains("\nmvx_runs 0\n"));

  const std::string rules = scratch.Write("rules.toml", R"([[substitute]]
name = 'a "b" \c'
mask = 'never{digits}'
)");
  MvxRun web(scratch, Concat({{"--name", "web", "--rules", rules}, kNewBuild}),
             {Program("awaits_signal")});
  MvxRun cache(scratch, {"--name", "cache"}, {Program("awaits_signal")});
  web.process().ReadLine();
  cache.process().ReadLine();
  scratch.Output({Mvx(), "drop", "--name", "cache", "1"});

  const std::string all = metrics();
  for (const std::string line : {
           "mvx_runs 2",
           R"(mvx_up{run="web"} 1)",
           R"(mvx_divergences_total{run="cache"} 0)",
           R"(mvx_variant_leader{run="web",variant="0"} 1)",
           R"(mvx_variant_state{run="web",variant="1",state="running"} 1)",
           R"(mvx_variant_state{run="cache",variant="1",state="running"} 0)",
           R"(mvx_variant_state{run="cache",variant="1",state="dropped"} 1)",
           R"(mvx_variant_processes{run="cache",variant="0"} 1)",
           R"(mvx_rule_hits_total{run="web",variant="1",rule="a \"b\" \\c"} 0)",
       })
    CHECK_THAT(all, Contains("\n" + line + "\n"));
  CHECK_THAT(metrics({"--name", "web"}), Contains("web") && !Contains("cache"));
  for (const Words& options : {Words{"--name", "other"}, Words{"--json"}, Words{"--watch"}})
    CheckRefusal(scratch.Run(Concat({{Mvx(), "status", "--prometheus"}, options})));
}

TEST_CASE("with NO_COLOR a terminal gets no escape sequence from a run, a trace or the doctor") {
  const Words command = GENERATE(Words{"run", "--", Program("prints_pointer")},
                                 Words{"trace", "--", "true"}, Words{"doctor"}, Words{"--help"});
  Scratch scratch;
  scratch.SetVariables({"NO_COLOR=1"});
  const Outcome outcome =
      scratch.Start(Concat({{Mvx()}, command}), kTimeLimit, Streams::kTerminal).Wait();
  CHECK(!outcome.out.empty());
  CHECK_THAT(outcome.out, !Contains("\033"));
}

}  // namespace
}  // namespace mvx::test
