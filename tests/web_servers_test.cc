// The features of Debian's web servers and proxies that use threads, shared memory or randomness.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/apache.h"
#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"
#include "tests/harness/promotion.h"
#include "tests/harness/respawn.h"
#include "tests/harness/starving.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

// Enough that the first call at each site, which is always slow, counts for little.
constexpr int kRequests = 15000;

TEST_CASE("nginx serves TLS 1.3") {
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, fmt::format("{} server {{ listen 127.0.0.1:{} ssl; }}",
                                      PrepareNginxTls(scratch), port));
  MvxRun run(scratch, {}, Nginx(scratch));
  AwaitListening(run.process(), port);

  const std::string url = Url(port, "/index.html", "https");
  REQUIRE(scratch.Output({"curl", "--tlsv1.3", "--cacert", "certificate.pem", url}) == kPage);
  // Each of these has a handshake of its own.
  CheckServesPage(scratch, url, 200, {});
  CheckServesPage(scratch, url, kRequests);
  CheckNginxQuits(scratch, run);
}

TEST_CASE("nginx compresses what it proxies") {
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, fmt::format(R"(
    server {{ listen unix:origin.socket; }}
    server {{
      listen 127.0.0.1:{};
      gzip on;
      location / {{ proxy_pass http://unix:origin.socket; }}
    }})",
                                      port));
  MvxRun run(scratch, {}, Nginx(scratch));
  AwaitListening(run.process(), port);

  const std::string url = Url(port, "/index.html");
  scratch.Output({"curl", "--header", "Accept-Encoding: gzip", "--output", "page.gz", url});
  REQUIRE(scratch.Output({"zcat", "page.gz"}) == kPage);
  CheckServesPage(scratch, url, kRequests / 3);
  CheckNginxQuits(scratch, run);
}

TEST_CASE("nginx's workers share limit_req and stub_status") {
  // At one request a minute, nothing beyond the burst is admitted within the time limit.
  constexpr int kBurst = 99;
  const Scratch scratch;
  const int port = FreePort();
  // With reuseport, the kernel spreads the connections over the workers.
  ConfigureNginx(scratch, fmt::format(R"(
    limit_req_zone $binary_remote_addr zone=clients:1m rate=1r/m;
    limit_req_log_level info;
    log_format verdicts '$status $pid';
    server {{
      listen 127.0.0.1:{} reuseport;
      location = /index.html {{
        limit_req zone=clients burst={} nodelay;
        access_log access.log verdicts;
      }}
      location = /status {{ stub_status; }}
    }})",
                                      port, kBurst));
  MvxRun run(scratch, {}, Nginx(scratch));
  AwaitListening(run.process(), port);

  const std::string report = scratch.Output(
      {"ab", "-q", "-c", "8", "-n", std::to_string(kRequests), Url(port, "/index.html")});
  CHECK(NumberAfter(report, "Non-2xx responses:") == kRequests - kBurst - 1);
  // The last figure on the third line counts requests, this one included.
  const std::string status = Fetch(scratch, port, "/status");
  CHECK_THAT(status, Catch::Contains(fmt::format(" {} \nReading:", kRequests + 1)));
  CheckNginxQuits(scratch, run);

  const std::string refusing_workers =
      scratch.Output({"sh", "-c", "grep ^503 access.log | sort -u | wc -l"});
  CHECK(std::stoi(refusing_workers) == kNginxWorkers);
}

TEST_CASE("Apache's event MPM serves load") {
  const Scratch scratch;
  const int port = FreePort();
  MvxRun run(scratch, {}, PrepareApache(scratch, port));
  AwaitListening(run.process(), port);

  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
  CheckServesPage(scratch, Url(port, "/index.html"), kRequests);
  run.process().Signal(SIGTERM);
  CheckCleanEnd(run);
  CHECK(std::ranges::count(ReadFile(scratch.work() / "access.log"), '\n') == kRequests + 1);
  CHECK_THAT(ReadFile(scratch.work() / "error.log"), !Catch::Contains(":error]"));
}

// Starts an nginx, and returns the port on which HAProxy will forward to that.
int ConfigureHaproxy(const Scratch& scratch) {
  const int origin_port = FreePort();
  ConfigureNginx(scratch, fmt::format("server {{ listen 127.0.0.1:{}; }}", origin_port));
  scratch.Output(Nginx(scratch));

  const int port = FreePort();
  scratch.Write("haproxy.cfg", fmt::format(R"(
    global
      nbthread 2
      maxconn 100
    listen proxy
      mode http
      timeout connect 30s
      timeout client 30s
      timeout server 30s
      bind 127.0.0.1:{}
      server origin 127.0.0.1:{}
)",
                                           port, origin_port));
  return port;
}

TEST_CASE("HAProxy forwards load") {
  const Scratch scratch;
  const int port = ConfigureHaproxy(scratch);
  MvxRun run(scratch, {}, {"haproxy", "-D", "-f", "haproxy.cfg"});
  AwaitListening(run.process(), port);

  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
  CheckServesPage(scratch, Url(port, "/index.html"), kRequests);
  // Asks for a graceful stop.
  run.process().Signal(SIGUSR1);
  CheckCleanEnd(run);
}

TEST_CASE("a replacement finds the connections that HAProxy has kept open") {
  const Scratch scratch;
  const int port = ConfigureHaproxy(scratch);
  MvxRun run(scratch, {}, {"haproxy", "-f", "haproxy.cfg"});
  AwaitListening(run.process(), port);
  LineClient client(port);
  const auto ask = [&] {
    client.Send("HEAD /index.html HTTP/1.1\r\nHost: site\r\n");
    REQUIRE_THAT(client.Receive().value_or(""), Catch::StartsWith("HTTP/1.1 200"));
    while (!client.Receive().value_or("").empty()) continue;
  };
  for (int i = 0; i < 3; ++i) ask();
  KillVariant(run, 1);
  AwaitReplacement(run, 1, 1);
  for (int i = 0; i < 3; ++i) ask();
  run.process().Signal(SIGTERM);
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.summary.at("divergences") == 1);
  CHECK(result.variant(1).at("calls") == result.variant(0).at("calls"));
}

TEST_CASE("HAProxy's clients do not wait for a follower that cannot keep up") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    const int port = ConfigureHaproxy(scratch);
    MvxRun run(
        scratch,
        Concat({kNoRespawn, {"--stall-timeout", "0.2", "--failover", "on", "--max-lag", "2M"}}),
        {"haproxy", "-f", "haproxy.cfg"});
    AwaitListening(run.process(), port);
    REQUIRE(Fetch(scratch, port, "/index.html") == kPage);

    const Starvation starvation(scratch, run.AwaitOnlyProcess(1));
    // A request that takes ten times the stall timeout fails.
    CheckServesPage(scratch, Url(port, "/index.html"), kRequests, {"-k", "-s", "2"});
    run.process().Signal(SIGUSR1);
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(result.outcome.status == 0);
    CHECK(result.summary.at("divergences") == 0);
    CHECK(result.variant(1).at("state") == "dropped");
  }
}

}  // namespace
}  // namespace mvx::test
