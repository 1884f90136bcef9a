// Machines and neighbours that make life hard. docs/operations.md states each outcome.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/recording.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

using Catch::Contains;
using Catch::StartsWith;

const Words kPipeline = {"sh", "-c", "echo a | cat; /bin/echo b"};
const Words kRun = {"run"};
const Words kRecord = {"run", "--record", kRecording};
const Words kTrace = {"trace", "--variants", "2", "-o", "trace"};

Words Without(const std::string& feature) { return {Program("without_call"), feature}; }

RunResult RunBehind(const Scratch& scratch, const Words& wrapper, const Words& command,
                    const Words& program = kPipeline) {
  return WrappedRun(scratch, wrapper, command, program).Finish();
}

void CheckProgramSucceeded(const RunResult& result, const std::string& out = "a\nb\n") {
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.out == out);
  CheckFollowersKeptUp(result);
  CHECK(AwaitDescendants());
}

void CheckUnaffected(const Words& wrapper) {
  for (const Words& command : {kRun, kRecord, kTrace}) {
    const Scratch scratch;
    const RunResult result = RunBehind(scratch, wrapper, command);
    CheckProgramSucceeded(result);
    CHECK(result.outcome.err.empty());
    if (command == kTrace)
      CHECK_THAT(ReadFile(scratch.work() / "trace"), Contains(R"(write(1, "b\n", 2)"));
    if (command == kRecord)
      CHECK(scratch.Output(Concat({wrapper, {Mvx(), "replay", kRecording}})) == "a\nb\n");
  }
}

void CheckRefusedFor(const Words& wrapper, const std::string& reason) {
  for (const Words& command : {kRun, kRecord, kTrace}) {
    const Scratch scratch;
    const Outcome outcome = RunBehind(scratch, wrapper, command).outcome;
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains(reason));
    CHECK(AwaitDescendants());
  }
}

bool HasUserNamespaces() {
  const bool has = Scratch().Run(InNamespaces({"--mount", "true"})).status == 0;
  if (!has) Skip("there are no user namespaces");
  return has;
}

// In a user namespace of its own, only the run counts against the limit.
Words WithProcesses(int count) {
  return InNamespaces({"prlimit", "--nproc=" + std::to_string(count)});
}

// The folder `full` is then a file system of this size.
Words WithSmallDisk(const std::string& size, const std::string& then = "true") {
  return InNamespaces(Concat({{"--mount"},
                              InShell("mkdir -p full && mount -t tmpfs -o size=" + size +
                                      " none full && " + then + " && exec \"$@\"")}));
}

TEST_CASE("calls that a container denies are not needed") {
  CheckUnaffected(Without(
      GENERATE(as<std::string>(), "io_uring", "io_uring_enter", "personality", "pidfd_getfd")));
}

TEST_CASE("a promotion needs none of the calls that a container denies") {
  const Scratch scratch;
  WrappedRun run(scratch,
                 Concat({Without("io_uring"), Without("personality"), Without("pidfd_getfd")}),
                 {"run", "--failover", "on"}, {Program("counting_server")});
  run.process().Send("count\n");
  REQUIRE(run.process().ReadLine() == "1");
  scratch.Output({Mvx(), "promote", "1"});
  run.process().Send("count\n");
  CHECK(run.process().ReadLine() == "2");
  CheckAllAgreed(run.Finish());
}

TEST_CASE("without pidfd_open mvx refuses to start") {
  CheckRefusedFor(Without("pidfd_open"), "pidfd_open");
}

TEST_CASE("without seccomp a run says that followers are not confined, and a replay is refused") {
  const Scratch scratch;
  const RunResult result =
      RunBehind(scratch, Without("seccomp"), Concat({kRecord, {"--failover", "off"}}));
  CheckProgramSucceeded(result);
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("not confined"));
  CHECK(result.variant(1).at("confined") == false);
  CheckRefusal(scratch.Run(Concat({Without("seccomp"), {Mvx(), "replay", kRecording}})));
}

TEST_CASE("without CPUID faulting programs agree, and OpenSSL is told to avoid RDRAND") {
  CheckUnaffected(Without("cpuid"));
  const Scratch scratch;
  const RunResult result =
      RunBehind(scratch, Without("cpuid"), kRun,
                {"sh", "-c", "openssl rand -hex 16 | wc -c; env | grep -c ia32cap"});
  CheckProgramSucceeded(result, "33\n1\n");
  CHECK_THAT(scratch.Output(Concat({Without("cpuid"), {Mvx(), "doctor"}})),
             Contains("RDRAND and RDSEED cannot be hidden"));
}

TEST_CASE("without CPUID faulting a file's CPUID is caught, even if no file can be written") {
  const Words wrapper = Concat({{"prlimit", "--fsize=0:"}, Without("cpuid")});
  CheckProgramSucceeded(RunBehind(Scratch(), wrapper, kRun, {Program("cpuid_across_lines")}),
                        "hidden\n");
}

TEST_CASE("without CPUID faulting a file's CPUID is caught, however new the file is") {
  const Words wrapper =
      Concat({{"sh", "-c", R"(cp "$0" new && exec "$@")", Program("cpuid_across_lines")},
              Without("cpuid")});
  // In some rounds, the file is written in the tick of the clock in which mvx starts.
  for (int round = 0; round < 50; ++round)
    CheckProgramSucceeded(RunBehind(Scratch(), wrapper, kRun, {"./new"}), "hidden\n");
}

TEST_CASE("without a writable folder a run can be controlled, and a divergence is still told") {
  const Words homeless = GENERATE(
      Words{"env", "-u", "HOME", "-u", "XDG_STATE_HOME", "-u", "XDG_RUNTIME_DIR", "-u", "TMPDIR"},
      Words{"env", "-u", "XDG_STATE_HOME", "HOME=/dev/null", "XDG_RUNTIME_DIR=/dev/null",
            "TMPDIR=/dev/null"});
  const Scratch scratch;
  WrappedRun run(scratch, homeless, kRun, {Program("awaits_signal")});
  run.process().ReadLine();
  scratch.Output(Concat({homeless, {Mvx(), "kill"}}));
  CheckAllAgreed(run.Finish());

  const Outcome outcome = RunBehind(scratch, homeless, kRun, {Program("prints_pointer")}).outcome;
  CHECK(outcome.status == kDivergedStatus);
  CheckOneMvxLine(outcome.err);
  CHECK_THAT(outcome.err, Contains("diverged (data)") && Contains("no report: "));
}

TEST_CASE("a hard limit that leaves no room is named before the program starts") {
  CheckRefusedFor({"prlimit", "--nofile=20"}, "ulimit -H -n");
  CheckRefusedFor({"prlimit", "--nofile=63"}, "ulimit -H -n");
  CheckRefusedFor({"prlimit", "--fsize=1000000"}, "ulimit -H -f");
  CheckRefusedFor({"prlimit", "--as=33000000"}, "ulimit -v");
  if (HasUserNamespaces()) CheckRefusedFor(WithProcesses(GENERATE(1, 2)), "ulimit -u");
}

TEST_CASE("soft limits are the program's alone, and modest hard ones are enough") {
  const std::string limit =
      GENERATE("--nofile=16:", "--fsize=0:", "--nofile=128", "--fsize=268435456", "--as=536870912");
  CheckUnaffected({"prlimit", limit});
}

TEST_CASE("a program may have more processes than mvx has descriptors") {
  const Words command = GENERATE(values<Words>({kRun, kRecord, kTrace}));
  const RunResult result = RunBehind(Scratch(), {"prlimit", "--nofile=64"}, command,
                                     {Program("crowd"), "processes", "40"});
  CheckProgramSucceeded(result, "all\n");
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("ulimit -H -n"));
}

TEST_CASE("a hard limit on file size bounds the threads, and mvx says so") {
  const std::string kind = GENERATE("processes", "threads");
  const Words command = GENERATE(values<Words>({kRun, kRecord, kTrace}));
  const RunResult result = RunBehind(Scratch(), {"prlimit", "--fsize=33554432"}, command,
                                     {Program("crowd"), kind, "20"});
  CheckProgramSucceeded(result, "EAGAIN\n");
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("ulimit -H -f"));
}

TEST_CASE("at the limit on processes the program gets EAGAIN, and a follower may be lost") {
  if (!HasUserNamespaces()) return;
  const std::string kind = GENERATE("processes", "threads");
  const RunResult result =
      RunBehind(Scratch(), WithProcesses(12), kRun, {Program("crowd"), kind, "20"});
  INFO(result);
  CHECK(result.outcome.out == "EAGAIN\n");
  // Which variant gets the last ones is a race.
  if (result.outcome.status == 0) return CheckProgramSucceeded(result, "EAGAIN\n");
  CheckOneReport(result, 1);
  CHECK_THAT(result.outcome.err, Contains("unsupported") && Contains("ulimit -u"));
}

TEST_CASE("a report, a summary and a recording need no process to spare") {
  if (!HasUserNamespaces()) return;
  CheckOneReport(RunBehind(Scratch(), WithProcesses(3), kRun, {Program("prints_pointer")}), 1);

  // One is io_uring's worker for the main thread, which leaves none for the recorder's.
  const Scratch scratch;
  const RunResult recorded =
      RunBehind(scratch, WithProcesses(4), Concat({{"run", "--failover", "off"}, kRecordAlone}),
                {"echo", "a"});
  CHECK(recorded.outcome.err.empty());
  CheckReplays(scratch, recorded);
}

TEST_CASE("at the limit on address space the program's own request fails") {
  const RunResult result = RunBehind(Scratch(), {"prlimit", "--as=268435456"}, kRun,
                                     {"dd", "if=/dev/zero", "of=/dev/null", "bs=1G", "count=1"});
  INFO(result);
  CHECK(result.outcome.status == 1);
  CHECK_THAT(result.outcome.err, StartsWith("dd: memory exhausted"));
  CheckFollowersKeptUp(result);
}

TEST_CASE("on a full disk a divergence is still told") {
  if (!HasUserNamespaces()) return;
  const RunResult result = RunBehind(Scratch(), WithSmallDisk("4k", "echo >full/filler"),
                                     {"run", "--report-dir", "full"}, {Program("prints_pointer")});
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("diverged (data)") && Contains("No space left"));
}

TEST_CASE("a disk that fills stops a recording or a trace, and the program carries on") {
  if (!HasUserNamespaces()) return;
  const Words machine = GENERATE(Words{}, Without("io_uring"));
  const auto [command, status] = GENERATE(
      table<Words, int>({{{"run", "--record", "full/file"}, 0},
                         {{"trace", "--variants", "2", "-o", "full/file"}, kFailureStatus}}));
  const RunResult result =
      RunBehind(Scratch(), Concat({WithSmallDisk("16k"), machine}), command,
                {"sh", "-c", "dd if=/dev/urandom of=/dev/null count=500 status=none; echo done"});
  INFO(result);
  CHECK(result.outcome.status == status);
  CHECK(result.outcome.out == "done\n");
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("No space left"));
  CheckFollowersKeptUp(result);
}

TEST_CASE("a command whose own output is lost fails") {
  const Scratch scratch;
  RunUnderMvx(scratch, kRecordAlone, {"echo", "a"});
  MvxRun run(scratch, {}, {Program("awaits_signal")});
  run.process().ReadLine();
  for (const Words& command : {Words{"doctor"}, Words{"status"}, Words{"status", "--watch"},
                               Words{"status", "--prometheus"}}) {
    for (const std::string redirection : {">/dev/full", ">&-"})
      CheckRefusal(scratch.Run(Concat({InShell("exec \"$@\" " + redirection), {Mvx()}, command})));
  }
  const Words to_full_disk = Concat({InShell("exec \"$@\" >/dev/full"), {Mvx()}});
  CheckRefusal(scratch.Run(Concat({to_full_disk, {"replay", kRecording}})));
  CheckRefusal(scratch.Run({Mvx(), "run", "--summary", "/dev/full", "--", "true"}));
}

TEST_CASE("standard descriptors that are closed stay closed for the program") {
  const Words closed = InShell(std::string("exec \"$@\" ") + GENERATE(">&-", "<&- >&- 2>&-"));
  const Words command = GENERATE(values<Words>({kRun, kRecord, kTrace}));
  const Scratch scratch;
  const Words program = {"/bin/echo", "a"};
  const Outcome native = scratch.Run(Concat({closed, program}));
  REQUIRE(native.status == 1);
  const RunResult result = RunBehind(scratch, closed, command, program);
  INFO(result);
  CHECK(result.outcome.status == native.status);
  CHECK(result.outcome.err == native.err);
  CheckFollowersKeptUp(result);
  if (command != kRecord) return;
  CheckReplays(scratch, result);
  CHECK(scratch.Run(Concat({closed, {Mvx(), "replay", kRecording}})).status == native.status);
}

TEST_CASE("a follower that scribbles over shared memory harms only itself") {
  const std::string byte = GENERATE("0", "0xff");
  const Words command = GENERATE(values<Words>({kRun, {"run", "--failover", "on"}, kRecord}));
  const Scratch scratch;
  WrappedRun run(scratch, {}, Concat({command, {"--stall-timeout", "0.1"}}),
                 {Program("scribbles"), byte});
  REQUIRE(run.process().ReadLine() == "ready");
  const auto follower = [&] {
    return Json::parse(scratch.Output({Mvx(), "status", "--json"})).at("variants").at(1);
  };
  run.process().WaitUntil("the follower to catch up", [&] { return follower().at("lag") == 0; });
  const std::string folder = "/proc/" + follower().at("pids").at(0).dump();
  const std::string maps = ReadFile(folder + "/maps");
  REQUIRE_THAT(maps, Contains("mvx-arena") && Contains("mvx-areas"));
  scratch.Write("maps", maps);
  run.process().Send("x");
  run.process().WaitUntil("the follower to scribble",
                          [&] { return ReadFile(folder + "/comm") == "scribbled\n"; });

  const RunResult result = run.Finish();
  INFO(result);
  CHECK(result.outcome.out == "ready\nfinished\n");
  CHECK(result.variant(0).at("state") == "exited");
  // It may get away with it, if nothing that it has overwritten is needed again.
  CHECK(result.outcome.status == (result.reports.empty() ? 7 : kDivergedStatus));
  for (const Json& report : result.reports) CHECK(report.at("variant") == 1);
  CHECK(AwaitDescendants());
}

TEST_CASE("another user can neither see nor control a run, and root can") {
  if (!AmRoot()) return Skip("it takes root to be two users");
  const auto as_user = [](uid_t user) {
    const std::string id = std::to_string(user);
    return Words{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"};
  };
  const Words other = as_user(kNobody - 1);
  const Scratch scratch(User::kRoot);
  Process run = scratch.Start(Concat(
      {as_user(kNobody),
       {Mvx(), "run", "--name", "web", "--failover", "on", "--", Program("awaits_signal")}}));
  const std::string leader = run.ReadLine();

  for (const Words& request : {Words{"status"}, Words{"status", "--prometheus"}, Words{"kill"},
                               Words{"drop", "1"}, Words{"promote", "1"}, Words{"join"}})
    CheckRefusal(scratch.Run(Concat({other, {Mvx()}, request, {"--name", "web"}})));
  CHECK_THAT(scratch.Output(Concat({other, {Mvx(), "status", "--prometheus"}})), !Contains("web"));
  // The shared memory has no name but there.
  for (const std::string& pid : {leader, std::to_string(run.pid())})
    CHECK(scratch.Run(Concat({other, {"ls", "/proc/" + pid + "/fd/"}})).status != 0);

  const Json status = Json::parse(scratch.Output({Mvx(), "status", "--json"}));
  CHECK(status.at("variants").at(0).at("role") == "leader");
  CHECK(status.at("variants").at(1).at("state") == "running");
  scratch.Output({Mvx(), "kill", "--name", "web"});
  const Outcome outcome = run.Wait();
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
}

}  // namespace
}  // namespace mvx::test
