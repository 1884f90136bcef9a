#include "benchmarks/promotion_row.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/subject.h"
#include "benchmarks/timing_client.h"

namespace mvx::bench {
namespace {

constexpr char kLongest[] = "longest";
constexpr char kTypical[] = "typical";
constexpr int kOpenConnections = 1000;
constexpr int kPromotions = 20;

// With reuseport the kernel spreads the connections over the workers.
constexpr char kConfiguration[] = R"(
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr;
events {{ worker_connections 1000; }}
http {{
  access_log off;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  server {{
    listen 127.0.0.1:{} reuseport;
    return 204;
  }}
}}
)";

Figures Measure(const Column& column, std::chrono::seconds) {
  const bool native = column.name == kNative;
  // The row turns failover on itself, so a column for that would only repeat another.
  const auto has = [&](const char* option) {
    return std::ranges::count(column.prefix, option) != 0;
  };
  if (!native && (column.variants < 2 || has("--lockstep") || has("--failover"))) return {};

  const ScratchDir files;
  const uint16_t port = FreePort();
  files.Write("nginx.conf", fmt::format(kConfiguration, port));
  const Subject subject(column, {"nginx", "-p", files.path(), "-c", "nginx.conf", "-e", "stderr"},
                        {"--failover", "on"});
  subject.process().AwaitReady([&] { return LoopbackSocket(port).Connect(); });

  TimingClient client(port, kOpenConnections,
                      {"GET / HTTP/1.1\r\nHost: bench\r\n\r\n", "HTTP/1.1 204", "\r\n\r\n"});
  std::array<double, kPromotions> waits{};
  for (size_t i = 0; i < waits.size(); ++i) {
    subject.SettledVariants();
    const Process promotion(native ? Command{"true"}
                                   : subject.Control("promote", i % 2 == 0 ? "1" : "0"));
    waits[i] = client.LongestWaitDuring(promotion);
    promotion.Finish(kGrace);
  }
  subject.Stop(SIGTERM);

  std::ranges::sort(waits);
  return {{kLongest, waits.back()}, {kTypical, waits[waits.size() / 2]}};
}

}  // namespace

Row PromotionRow() {
  constexpr auto kDifference = Metric::Comparison::kDifference;
  return {.name = "promotion",
          .metrics = {{.name = kLongest, .unit = "ms", .comparison = kDifference},
                      {.name = kTypical, .unit = "ms", .comparison = kDifference}},
          .measure = Measure};
}

}  // namespace mvx::bench
