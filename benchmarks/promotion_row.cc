#include "benchmarks/promotion_row.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <string_view>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/no_result.h"
#include "benchmarks/subject.h"

namespace mvx::bench {
namespace {

using Clock = std::chrono::steady_clock;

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

// Makes one request at a time, on each of its connections in turn.
class Client {
 public:
  explicit Client(uint16_t port) {
    for (int i = 0; i < kOpenConnections; ++i) {
      if (!sockets_.emplace_back(port).Connect()) throw NoResult("the server refused a connection");
      Request(sockets_.back().descriptor());
    }
  }

  // Returns the longest wait in milliseconds. Goes on after `process` has ended until every
  // connection has been used once more, in case one worker resumes later than the other.
  double LongestWaitDuring(const Process& process) {
    Clock::duration longest{};
    for (bool ended = false; !ended;) {
      ended = process.HasEnded();
      for (const LoopbackSocket& socket : sockets_) {
        const Clock::time_point start = Clock::now();
        Request(socket.descriptor());
        longest = std::max(longest, Clock::now() - start);
      }
    }
    return std::chrono::duration<double, std::milli>(longest).count();
  }

 private:
  static void Request(int socket) {
    constexpr std::string_view kRequest = "GET / HTTP/1.1\r\nHost: bench\r\n\r\n";
    if (send(socket, kRequest.data(), kRequest.size(), MSG_NOSIGNAL) != std::ssize(kRequest)) {
      throw NoResult("the server did not take a request");
    }
    std::string reply;
    while (!reply.ends_with("\r\n\r\n")) {
      pollfd polled{.fd = socket, .events = POLLIN, .revents = 0};
      const int ready = poll(&polled, 1, std::chrono::milliseconds(kGrace).count());
      ThrowIfInterrupted();
      if (ready <= 0) throw NoResult("the server stopped answering");
      std::array<char, 1024> buffer;
      const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
      if (size <= 0) throw NoResult("the server closed a connection");
      reply.append(buffer.data(), size);
    }
    if (!reply.starts_with("HTTP/1.1 204")) throw NoResult("a request failed");
  }

  std::deque<LoopbackSocket> sockets_;
};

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

  Client client(port);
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
