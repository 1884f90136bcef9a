// Under --order relaxed, threads run in parallel, and agree as long as they synchronise by locks.
#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/memcached.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

Words Relaxed() { return {"--order", "relaxed"}; }

TEST_CASE("relaxed threads compute at the same time") {
  CheckAgreesWithNative({Program("parallel_rally")}, {.options = Relaxed(), .modes = Modes()});
}

TEST_CASE("relaxed threads take locks in the leader's order, also in another build") {
  const auto program = GENERATE(as<std::string>(), "mutexes", "condition_variables", "barriers",
                                "semaphores", "reader_writer_locks");
  CheckAgreesWithNative({Program(program)}, {.options = Relaxed(), .modes = Modes()});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    CheckAllAgreed(
        RunUnderMvx(scratch, Options(mode, Concat({Relaxed(), kNewBuild})), {Program(program)}));
  });
}

TEST_CASE("nginx's workers run relaxed") {
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, "access_log off; server { listen 127.0.0.1:" + std::to_string(port) +
                              " reuseport; }");
  MvxRun run(scratch, Relaxed(), Nginx(scratch));
  AwaitListening(run.process(), port);
  const LoadResult load = HttpLoad(scratch, port, std::chrono::seconds(2), true).Wait();
  CHECK(load.completed > 0);
  CHECK(load.failed + load.cut_off == 0);
  CheckNginxQuits(scratch, run);
}

TEST_CASE("memcached runs relaxed") {
  const Scratch scratch;
  const Memcached memcached(scratch);
  MvxRun run(scratch, Relaxed(), memcached.Server());
  AwaitListening(run.process(), memcached.port());
  memcached.CheckServes(30000);
  run.process().Signal(SIGTERM);
  CheckCleanEnd(run);
}

}  // namespace
}  // namespace mvx::test
