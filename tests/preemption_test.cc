// Threads and processes that compute without calls give way, and followers stop where they have.
#include <catch2/catch.hpp>
#include <csignal>
#include <cstdlib>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/postgres.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

const std::vector<Mode> kOneMode = {Mode{}};

int Replays() {
  const char* text = std::getenv("MVX_TEST_REPLAYS");  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoi(text) : 1;
}

TEST_CASE("each kind of computation gives way to a thread at an exact point") {
  CheckAgreesWithNative({Program("computes"), "thread", "1"});
}

TEST_CASE("each kind of computation gives way to a signal and to a process") {
  CheckAgreesWithNative({Program("computes"), GENERATE("signal", "process"), "2"},
                        {.modes = kOneMode});
}

TEST_CASE("pre-emptions in a worker that has dropped root replay on both layouts") {
  const Words layout = {"--layout", GENERATE("disjoint", "same")};
  const Scratch scratch(AmRoot() ? User::kRoot : User::kOrdinary);
  const RunResult run = Record(scratch, {Program("computes"), "worker", "1"}, 0, layout);
  CHECK(run.summary.at("turn_wait_seconds") > 0);
  for (int i = 0; i < Replays(); ++i) CheckReplays(scratch, run, layout);
}

TEST_CASE("another build gives way at the same lock, live and in a replay") {
  const Scratch scratch;
  const Words program = {Program("computes"), "thread", "5", "locks"};
  CheckAllAgreed(RunUnderMvx(scratch, kNewBuild, program));
  Record(scratch, program);
  CheckAllAgreed(Replay(scratch, kNewBuild));
}

TEST_CASE("a profiling timer samples a computation") {
  CheckAgreesWithNative({Program("profiles_itself")});
}

TEST_CASE("a follower that diverges after a pre-emption is still blamed for it") {
  const Scratch scratch;
  const RunResult result = RunUnderMvx(
      scratch, {"--layout", "disjoint"},
      {"python3", "-c",
       "import signal; signal.signal(signal.SIGALRM, lambda *_: print(object()) or exit())\n"
       "signal.setitimer(signal.ITIMER_REAL, 0.02)\n"
       "while True: pass"});
  CHECK(CheckOneReport(result, 1).at("kind") == "data");
}

TEST_CASE("a Python thread that loops for ever lets another sleep and look at its count") {
  constexpr char kScript[] = R"(
import os, threading, time
count = 0
def spin():
    global count
    while True:
        for _ in range(300): pass
        count += 1
threading.Thread(target=spin, daemon=True).start()
with open(os.devnull, "w") as null:
    for _ in range(20):
        time.sleep(0.01)
        print(count, file=null, flush=True)
print("awake")
)";
  CheckAgreesWithNative({"python3", "-c", kScript}, {.modes = kOneMode});
}

TEST_CASE("OpenMP's spinning barriers give way, also in another build") {
  const Scratch scratch;
  scratch.Write("sum.c", R"(
#include <stdio.h>
int main(void) {
  long sum = 0;
  for (int round = 0; round < 2000; ++round) {
#pragma omp parallel for reduction(+ : sum) num_threads(2)
    for (int i = 0; i < 1000; ++i) sum += i ^ round;
  }
  printf("%ld\n", sum);
})");
  scratch.Output({"gcc", "-O1", "-fopenmp", "-o", "sum", "sum.c"});
  scratch.Output({"gcc", "-O2", "-fopenmp", "-o", "other", "sum.c"});
  const RunResult run = Record(scratch, {"./sum"}, 0);
  CHECK(run.outcome.out == scratch.Output({"./sum"}));
  CheckReplays(scratch, run);
  CheckAllAgreed(Replay(scratch, Follower({"./other"})));
}

TEST_CASE("PostgreSQL answers one session while another computes") {
  const Scratch scratch;
  const Postgres postgres(scratch);
  MvxRun run(scratch, {}, postgres.Server());
  postgres.AwaitReady(run.process());
  // LLVM hashes whole pointers, so its JIT needs equal layouts.
  Process counting = scratch.Start(postgres.Client(
      "psql", {"-c", "set jit = off", "-c",
               "select count(*) from (select generate_series(1, 1e15::bigint)) as endless"}));
  const std::string others =
      " from pg_stat_activity where query like '%as endless' and now() - query_start > '0.2 s'";
  run.process().WaitUntil(
      "the count", [&] { return postgres.Ask("select count(*)" + others).starts_with('1'); });
  CHECK(postgres.Ask("select pg_cancel_backend(pid)" + others).starts_with('t'));
  CHECK(counting.Wait().status == 1);
  run.process().Signal(SIGINT);
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("processes that compute in shared memory agree on every race") {
  CheckAgreesWithNative({Program("computes_in_parallel"), GENERATE("anonymous", "file"), "100"});
}

TEST_CASE("processes that have computed in parallel replay exactly") {
  const Scratch scratch;
  const RunResult run =
      Record(scratch, {Program("computes_in_parallel"), GENERATE("anonymous", "file"), "150"});
  for (int i = 0; i < Replays(); ++i) CheckReplays(scratch, run);
}

TEST_CASE("processes that compute in parallel can be promoted") {
  const Scratch scratch;
  MvxRun run(scratch, {"--failover", "on"}, {Program("computes_in_parallel"), "anonymous", "1000"});
  run.process().WaitUntil("the workers", [&] {
    const Outcome status = scratch.Run({Mvx(), "status", "--json"});
    return status.status == 0 && Json::parse(status.out).at("variants").at(0).at("calls") > 150;
  });
  run.Promote(1);
  const RunResult result = run.Wait();
  CHECK(result.outcome.out == "3000 updates\n");
  CHECK(result.summary.at("divergences") == 0);
}

}  // namespace
}  // namespace mvx::test
