// Debian's web servers, unmodified, under load from a real client.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

constexpr std::chrono::seconds kFullLoad{30};
constexpr std::chrono::seconds kServerTimeLimit = kFullLoad + 2 * kTimeLimit;

// Enough that the first call at each site, which is always slow, counts for little.
uint64_t RequestsPerPhase(Mode mode) { return mode.rewrite ? 15000 : 2000; }

struct NginxLoad {
  bool keep_alive = true;
  // Otherwise the load ends once the new workers have served their share.
  bool lasts_in_full = false;
};

void CheckNginxThroughReload(const Scratch& scratch, Mode mode, NginxLoad shape) {
  NginxSite site(scratch);
  const std::filesystem::path access_log = site.access_log();
  MvxRun run(scratch, Options(mode, {"--variants", "2"}), Nginx(scratch), kServerTimeLimit);
  site.AwaitReady(run);

  HttpLoad load = site.StartLoad(kFullLoad, shape.keep_alive);
  load.AwaitRequests(access_log, RequestsPerPhase(mode));
  site.Reload(run);
  load.AwaitRequests(access_log, RequestsPerPhase(mode));
  const LoadResult served = shape.lasts_in_full ? load.Wait() : load.Stop();

  CheckNginxQuits(scratch, run, mode);

  CHECK(served.failed == 0);
  // Natively too, each old worker closes its idle connections just as the client reuses them.
  CHECK(served.cut_off <= (shape.keep_alive ? kNginxWorkers * HttpLoad::kConnections : 0));
  CheckLoggedOnce(access_log, served);
  const std::string log = ReadFile(access_log);
  const bool both_generations_served =
      log.find("0 g1\n") != std::string::npos && log.ends_with(" g2\n");
  CHECK(both_generations_served);
}

TEST_CASE("nginx takes 30 seconds of load with a reload") {
  const Mode mode{.user = AmRoot() ? User::kRoot : User::kOrdinary};
  CheckNginxThroughReload(Scratch(mode.user), mode, {.lasts_in_full = true});
}

TEST_CASE("nginx loses no request in a reload without keep-alive") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    CheckNginxThroughReload(scratch, mode, {.keep_alive = false});
  });
}

TEST_CASE("lighttpd serves load") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const int port = FreePort();
    const std::filesystem::path access_log = scratch.work() / "access.log";
    // Large enough to be sent with sendfile, and in several pieces.
    const std::string large(4 << 20, 'y');
    scratch.Write("index.html", kPage);
    scratch.Write("large", large);
    const std::string configuration =
        scratch.Write("lighttpd.conf", fmt::format(R"(
      server.modules = ("mod_accesslog")
      server.bind = "127.0.0.1"
      server.port = {port}
      server.document-root = "{work}"
      server.upload-dirs = ("{work}")
      server.errorlog = "{work}/error.log"
      accesslog.filename = "{work}/access.log"
      accesslog.format = "%q"
    )",
                                                   fmt::arg("port", port),
                                                   fmt::arg("work", scratch.work().string())));

    MvxRun run(scratch, Options(mode), {"lighttpd", "-D", "-f", configuration}, kServerTimeLimit);
    AwaitListening(run.process(), port);
    REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
    const bool large_file_is_intact = Fetch(scratch, port, "/large") == large;
    CHECK(large_file_is_intact);

    HttpLoad load(scratch, port, kFullLoad, /*keep_alive=*/true);
    load.AwaitRequests(access_log, 3 * RequestsPerPhase(mode));
    const LoadResult served = load.Stop();
    // A graceful stop. After SIGTERM its status is 1 if it has not yet seen wrk's connections
    // close.
    run.process().Signal(SIGINT);
    CheckCleanEnd(run, mode);
    CHECK(served.failed == 0);
    CHECK(served.cut_off == 0);
    CheckLoggedOnce(access_log, served);
  });
}

}  // namespace
}  // namespace mvx::test
