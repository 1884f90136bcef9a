#include "benchmarks/closed_loop.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <deque>
#include <vector>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

using Clock = std::chrono::steady_clock;

class Connection {
 public:
  Connection(Protocol protocol, uint16_t port) : protocol_(protocol), socket_(port) {
    if (!socket_.Connect()) throw NoResult("the server refused a connection");
    request_ = protocol_("");
  }

  int descriptor() const { return socket_.descriptor(); }

  void Send() {
    sent_ = Clock::now();
    if (send(descriptor(), request_->data(), request_->size(), MSG_NOSIGNAL) !=
        std::ssize(*request_)) {
      throw NoResult("the server did not take a request");
    }
  }

  // Returns the request's latency once the reply is complete.
  std::optional<Clock::duration> Receive() {
    std::array<char, 1024> buffer;
    const ssize_t size = recv(descriptor(), buffer.data(), buffer.size(), 0);
    if (size <= 0) throw NoResult("the server closed a connection");
    request_ = protocol_(reply_.append(buffer.data(), size));
    if (!request_) return std::nullopt;
    reply_.clear();
    return Clock::now() - sent_;
  }

 private:
  Protocol protocol_;
  LoopbackSocket socket_;
  std::optional<std::string> request_;
  std::string reply_;
  Clock::time_point sent_;
};

Load Summarize(std::deque<Clock::duration>& latencies, std::chrono::duration<double> elapsed) {
  const auto p99 = latencies.begin() + std::ssize(latencies) * 99 / 100;
  std::nth_element(latencies.begin(), p99, latencies.end());
  const auto requests = static_cast<double>(latencies.size());
  return {.requests = requests,
          .per_second = requests / elapsed.count(),
          .p99_microseconds = std::chrono::duration<double, std::micro>(*p99).count()};
}

}  // namespace

Load RunClosedLoop(Protocol protocol, uint16_t port, std::chrono::seconds duration) {
  std::deque<Connection> connections;
  std::array<pollfd, kConnections> polled{};
  for (pollfd& entry : polled) {
    entry = {.fd = connections.emplace_back(protocol, port).descriptor(),
             .events = POLLIN,
             .revents = 0};
  }

  // A vector would pause the client to grow, which would count as the server's latency.
  std::deque<Clock::duration> latencies;
  const Clock::time_point start = Clock::now();
  for (Connection& connection : connections) connection.Send();
  for (int unanswered = kConnections; unanswered > 0;) {
    const int ready = poll(polled.data(), polled.size(), std::chrono::milliseconds(kGrace).count());
    ThrowIfInterrupted();
    if (ready <= 0) throw NoResult("the server stopped answering");
    for (size_t i = 0; i < polled.size(); ++i) {
      if (polled[i].revents == 0) continue;
      const std::optional<Clock::duration> latency = connections[i].Receive();
      if (!latency) continue;
      latencies.push_back(*latency);
      if (Clock::now() - start < duration) {
        connections[i].Send();
      } else {
        --unanswered;
      }
    }
  }
  return Summarize(latencies, Clock::now() - start);
}

}  // namespace mvx::bench
