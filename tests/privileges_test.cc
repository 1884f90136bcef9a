// No process gains anything from mvx: not a worker over its parent, and not a follower over the
// leader.
#include <sched.h>
#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"
#include "tests/harness/recording.h"
#include "tests/harness/respawn.h"
#include "tests/harness/starving.h"
#include "variants/protocol/messages.h"

namespace mvx::test {
namespace {

using Catch::Contains;

constexpr std::string_view kSecret = "The-secret-of-the-parent\n";

size_t CountDescriptors(pid_t pid) {
  const std::filesystem::directory_iterator entries("/proc/" + std::to_string(pid) + "/fd");
  return std::distance(begin(entries), end(entries));
}

TEST_CASE("a process that has dropped its privileges does not find a secret in any ring") {
  const std::string who = GENERATE("child", "sibling", "self");
  const Words options = GENERATE(Words{}, kPromotableCopy, kRecordAlone);
  CAPTURE(who, options);
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    scratch.Write("secret", kSecret, 0600);
    const RunResult result = RunUnderMvx(scratch, options, {Program("seeks_secret"), who});
    CheckFollowersKeptUp(result, options == kRecordAlone ? 1 : 2);
    CHECK(result.outcome.out == "not found\n");
  }
}

TEST_CASE("the search for a secret finds one that is there") {
  const Scratch scratch;
  scratch.Write("secret", kSecret, 0600);
  const RunResult result = RunUnderMvx(scratch, kRecordAlone, {Program("seeks_secret"), "control"});
  CHECK(result.outcome.out == "found\n");
}

TEST_CASE("a process in a sandbox cannot give its run commands") {
  const Scratch scratch;
  const auto status_from_inside = [&](const Words& wrapper) {
    return RunUnderMvx(scratch, {"--variants", "1"}, Concat({wrapper, {Mvx(), "status"}}))
        .outcome.status;
  };
  CHECK(status_from_inside({}) == 0);
  CHECK(status_from_inside({"setpriv", "--no-new-privs"}) == kFailureStatus);
}

TEST_CASE("a follower that floods the coordinator harms nobody") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    Process victim = scratch.Start({"cat"});
    MvxRun run(scratch, {"--stall-timeout", "1000"},
               {Program("floods_coordinator"), std::to_string(victim.pid()),
                std::to_string(sizeof(protocol::Message))});
    run.process().ReadUntil("ready\n");
    for (int round = 0; round < 5; ++round) {
      run.process().Send("x");
      run.process().ReadUntil("done\n");
    }
    const Json status = run.Status();
    CHECK(status.at("variants").at(0).at("pids").size() == 1);
    CHECK(status.at("variants").at(1).at("pids").size() == 1);
    // Each of the leader's 100 children keeps one until the follower has come to it.
    CHECK(CountDescriptors(run.process().pid()) < 150);

    scratch.Output({Mvx(), "drop", "1"});
    run.process().CloseInput();
    CHECK(run.Wait().outcome.status == 0);
    CHECK(!victim.HasEnded());
  }
}

TEST_CASE("a follower can write no other variant's area") {
  const Scratch scratch;
  MvxRun run(scratch, {"--variants", "3", "--lockstep", "sensitive"}, {"cat"});
  run.process().Send("ready\n");
  run.process().ReadUntil("ready\n");
  for (const size_t variant : {1, 2}) {
    const std::string folder = "/proc/" + std::to_string(run.AwaitOnlyProcess(variant));
    // "mw" is the flag of a mapping that mprotect could make writable.
    std::istringstream lines(ReadFile(folder + "/smaps"));
    int writable = 0;
    bool is_of_arena = false;
    for (std::string line; std::getline(lines, line);) {
      if (line.find('-') < line.find(' ')) is_of_arena = line.find("mvx-are") != std::string::npos;
      if (is_of_arena && line.starts_with("VmFlags:") && line.find(" mw") != std::string::npos)
        ++writable;
    }
    CHECK(writable == 1);
    for (const auto& entry : std::filesystem::directory_iterator(folder + "/fd")) {
      if (read_symlink(entry).native().find("mvx-are") == std::string::npos) continue;
      CHECK((symlink_status(entry).permissions() & std::filesystem::perms::owner_write) ==
            std::filesystem::perms::none);
    }
  }
  run.process().CloseInput();
  CheckFollowersKeptUp(run.Wait(), 3);
}

TEST_CASE("a follower that gets no processor time is dropped, and that is no divergence") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);

    MvxRun run(
        scratch,
        Concat({kNoRespawn, {"--stall-timeout", "0.3", "--failover", "on", "--max-lag", "8M"}}),
        {"sh", "-c",
         "echo ready; read go; exec dd if=/dev/zero of=/dev/null bs=1 count=300000 status=none"});
    run.process().ReadUntil("ready\n");
    const Starvation starvation(scratch, run.AwaitOnlyProcess(1));
    run.process().Send("\n");

    const RunResult result = run.Wait();
    CHECK(result.outcome.status == 0);
    CheckOneMvxLine(result.outcome.err);
    CHECK_THAT(result.outcome.err, Contains("processor time"));
    CHECK(result.summary.at("divergences") == 0);
    CHECK(result.variant(1).at("state") == "dropped");
  }
}

TEST_CASE("under lockstep no call changes another process or a file before all have agreed") {
  const std::string call = GENERATE("madvise", "prlimit64", "setpriority", "sched_setscheduler");
  CAPTURE(call);
  const Scratch scratch;
  scratch.Write("data", "kept");
  Process other = scratch.Start({"cat"});
  other.Send("ready\n");
  other.ReadUntil("ready\n");
  const auto state = [&] {
    return ReadFile(scratch.work() / "data") +
           ReadFile("/proc/" + std::to_string(other.pid()) + "/limits") +
           std::to_string(getpriority(PRIO_PROCESS, other.pid())) +
           std::to_string(sched_getscheduler(other.pid()));
  };
  const std::string before = state();
  const Words program = {Program("changes_another"), call, std::to_string(other.pid())};
  CHECK(RunUnderMvx(scratch, {"--lockstep", "sensitive"}, program).outcome.status ==
        kDivergedStatus);
  CHECK(state() == before);
  CHECK(RunUnderMvx(scratch, {}, program).outcome.status == kDivergedStatus);
  CHECK(state() != before);
}

}  // namespace
}  // namespace mvx::test
