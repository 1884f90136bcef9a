#include "benchmarks/timing_client.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"

namespace mvx::bench {

TimingClient::TimingClient(uint16_t port, int connections, Exchange exchange)
    : exchange_(exchange) {
  for (int i = 0; i < connections; ++i) {
    if (!sockets_.emplace_back(port).Connect()) throw NoResult("the server refused a connection");
    Request(sockets_.back().descriptor());
  }
}

double TimingClient::LongestWaitDuring(const Process& process) {
  using Clock = std::chrono::steady_clock;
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

void TimingClient::Request(int socket) const {
  const std::string_view request = exchange_.request;
  if (send(socket, request.data(), request.size(), MSG_NOSIGNAL) != std::ssize(request))
    throw NoResult("the server did not take a request");
  std::string reply;
  while (!reply.ends_with(exchange_.end_of_reply)) {
    pollfd polled{.fd = socket, .events = POLLIN, .revents = 0};
    const int ready = poll(&polled, 1, std::chrono::milliseconds(kGrace).count());
    ThrowIfInterrupted();
    if (ready <= 0) throw NoResult("the server stopped answering");
    std::array<char, 1024> buffer;
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
    if (size <= 0) throw NoResult("the server closed a connection");
    reply.append(buffer.data(), size);
  }
  if (!reply.starts_with(exchange_.start_of_reply)) throw NoResult("a request failed");
}

}  // namespace mvx::bench
