// What a slow follower, large replies and large mappings cost the leader.
#include <sys/stat.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"
#include "tests/harness/redis.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// Each takes about 400 bytes of a ring, which has 2 MiB.
constexpr int kRequests = 40'000;
constexpr int64_t kMiB = 1 << 20;

// The memory of the files that mvx has open under this name.
int64_t MemoryOf(MvxRun& run, const std::string& name) {
  int64_t size = 0;
  for (const fs::directory_entry& link :
       fs::directory_iterator("/proc/" + std::to_string(run.process().pid()) + "/fd")) {
    std::error_code is_gone;
    struct stat status{};
    if (fs::read_symlink(link, is_gone).native().starts_with("/memfd:" + name) &&
        stat(link.path().c_str(), &status) == 0)
      size += status.st_blocks * S_BLKSIZE;
  }
  return size;
}

TEST_CASE("clients do not notice a stopped follower, and its backlog is given back") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, {"--failover", GENERATE("off", "on")}, redis.Server());
  redis.AwaitReady(run.process());
  const pid_t follower = run.AwaitOnlyProcess(1);
  for (int round = 0; round < 2; ++round) {
    SignalDescendant(follower, SIGSTOP);
    redis.Increment(kRequests);
    CHECK(MemoryOf(run, "mvx-arena-rings") > 6 * kMiB);
    SignalDescendant(follower, SIGCONT);
    run.process().WaitUntil("the memory",
                            [&] { return MemoryOf(run, "mvx-arena-rings") < 3 * kMiB; });
  }
  CHECK(run.Status().at("held_seconds") == 0);
  CHECK_THAT(scratch.Output({Mvx(), "status", "--prometheus"}),
             Catch::Contains("\nmvx_held_seconds_total{") &&
                 Catch::Contains("\nmvx_turn_wait_seconds_total{"));
  redis.Ask({"shutdown", "nosave"});
  CheckCleanEnd(run);
}

TEST_CASE("clients do not notice a stopped coordinator, and the recording is whole") {
  const Scratch scratch;
  const Redis redis(scratch);
  MvxRun run(scratch, kRecordAlone, redis.Server());
  redis.AwaitReady(run.process());
  run.process().Signal(SIGSTOP);
  redis.Increment(kRequests);
  run.process().Signal(SIGCONT);
  redis.Ask({"shutdown", "nosave"});
  const RunResult result = run.Wait();
  CHECK(result.summary.at("held_seconds") == 0);
  CheckReplays(scratch, result);
}

TEST_CASE("the leader waits at --max-lag, and that is counted") {
  const Scratch scratch;
  MvxRun run(scratch, {"--max-lag", "8m", "--stall-timeout", "1000"}, {Program("fills_ring")});
  REQUIRE(run.process().ReadLine() == "ready");
  const pid_t follower = run.AwaitOnlyProcess(1);
  SignalDescendant(follower, SIGSTOP);
  run.process().CloseInput();
  run.process().WaitUntil("the wait", [&] { return run.Status().at("held_seconds") > 0.1; });
  CHECK(MemoryOf(run, "mvx-arena-rings") > 4 * kMiB);
  CHECK(MemoryOf(run, "mvx-arena-rings") <= 9 * kMiB);
  SignalDescendant(follower, SIGCONT);
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("--max-lag takes only a size") {
  const Scratch scratch;
  CheckRefusal(scratch.Run({Mvx(), "run", "--max-lag", GENERATE("-1", "much", ""), "--", "true"}));
}

TEST_CASE("data that comes again and again is compared in full, and stored once") {
  CheckAgreesWithNative({Program("repeats_payloads")});

  const Scratch scratch;
  const RunResult run = Record(scratch, {Program("repeats_payloads")});
  // It has read and written 64 MB. The rest of this is its libraries.
  CHECK(fs::file_size(scratch.work() / kRecording) < 8 * kMiB);
  CheckReplays(scratch, run);
  CheckAllAgreed(Replay(scratch, kNewBuild));

  const Json report =
      CheckOneReport(RunUnderMvx(scratch, {}, {Program("repeats_payloads"), "differ"}), 1);
  CHECK(report.at("kind") == "data");
}

TEST_CASE("a large mapped file is right wherever it is first touched") {
  CheckAgreesWithNative({Program("large_mapped_file")});

  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, {Program("large_mapped_file")}));
}

TEST_CASE("a mirror has only the pages that the program has used") {
  const Scratch scratch;
  scratch.Output({"sh", "-c", "head -c 32M /dev/urandom >large"});
  MvxRun run(scratch, {},
             {"python3", "-c",
              "import mmap, sys; file = open('large', 'r+b'); pages = mmap.mmap(file.fileno(), 0)\n"
              "print(pages[20 << 20], flush=True); sys.stdin.read()"});
  run.process().ReadLine();
  run.process().WaitUntil("the follower", [&] { return MemoryOf(run, "mvx-mirror") > 0; });
  CHECK(MemoryOf(run, "mvx-mirror") < kMiB);
  run.process().CloseInput();
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("a program can have tens of thousands of mappings, and reserve many TiB") {
  CheckAgreesWithNative({Program("many_mappings")}, {.modes = {Mode{}}});
}

}  // namespace
}  // namespace mvx::test
