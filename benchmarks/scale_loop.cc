// Spreads calls evenly over many threads or connections and prints the nanoseconds that each took.
// Usage: scale_loop SECONDS threads|connections COUNT

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string_view>
#include <thread>
#include <vector>

#include "benchmarks/timed_loop.h"

namespace mvx::bench {
namespace {

void RaiseDescriptorLimit() {
  rlimit limit{};
  Require(getrlimit(RLIMIT_NOFILE, &limit) == 0, "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  Require(setrlimit(RLIMIT_NOFILE, &limit) == 0, "setrlimit");
}

void Give(int mailbox, eventfd_t token) { Require(eventfd_write(mailbox, token) == 0, "write"); }

eventfd_t Take(int mailbox) {
  eventfd_t token = 0;
  Require(eventfd_read(mailbox, &token) == 0, "read");
  return token;
}

// A token goes round a circle of threads, at two calls for each.
void TimeThreads(Seconds duration, int count) {
  constexpr eventfd_t kGoOn = 1;
  constexpr eventfd_t kStop = 2;
  std::vector<int> mailboxes(count);
  for (int& mailbox : mailboxes) {
    mailbox = eventfd(0, 0);
    Require(mailbox >= 0, "eventfd");
  }
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 1; i < count; ++i) {
    threads.emplace_back([own = mailboxes[i], next = mailboxes[(i + 1) % count]] {
      for (eventfd_t token = kGoOn; token != kStop;) {
        token = Take(own);
        Give(next, token);
      }
    });
  }
  const auto lap = [&](eventfd_t token) {
    Give(mailboxes[1 % count], token);
    Take(mailboxes[0]);
  };
  PrintTimeOf(duration, [&] { lap(kGoOn); }, 2 * count);
  lap(kStop);
}

// TCP lets a socket connect to itself. That takes one descriptor for a connection, as in a server.
int ConnectToSelf() {
  sockaddr_in self{};
  self.sin_family = AF_INET;
  self.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* address = reinterpret_cast<sockaddr*>(&self);
  socklen_t size = sizeof self;
  // Without this, TIME_WAIT would keep the ports from the next run.
  const linger reset_on_close{.l_onoff = 1, .l_linger = 0};
  // Without this, a byte would wait for the delayed ACK of the one before, and a short lap would
  // take as long as that timer.
  const int no_delay = 1;

  const int connection = socket(AF_INET, SOCK_STREAM, 0);
  Require(connection >= 0, "socket");
  Require(setsockopt(connection, SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof(linger)) == 0,
          "setsockopt");
  Require(setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &no_delay, sizeof no_delay) == 0,
          "setsockopt");
  Require(bind(connection, address, size) == 0 && getsockname(connection, address, &size) == 0,
          "bind");
  Require(connect(connection, address, size) == 0, "connect");
  return connection;
}

// Each connection in turn carries a byte, at three calls for each.
void TimeConnections(Seconds duration, int count) {
  const int poller = epoll_create1(0);
  Require(poller >= 0, "epoll_create1");
  std::vector<int> connections(count);
  for (int& connection : connections) {
    connection = ConnectToSelf();
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &connection}};
    Require(epoll_ctl(poller, EPOLL_CTL_ADD, connection, &event) == 0, "epoll_ctl");
  }
  size_t turn = 0;
  const auto echo = [&] {
    char byte = 0;
    epoll_event event{};
    Require(write(connections[turn++ % connections.size()], &byte, 1) == 1, "write");
    Require(epoll_wait(poller, &event, 1, -1) == 1, "epoll_wait");
    Require(read(*static_cast<int*>(event.data.ptr), &byte, 1) == 1, "read");
  };
  PrintTimeOf(duration, echo, 3);
}

}  // namespace
}  // namespace mvx::bench

int main(int argc, char** argv) {
  using namespace mvx::bench;
  const std::string_view kind = argc == 4 ? argv[2] : "";
  const int count = argc == 4 ? static_cast<int>(std::strtol(argv[3], nullptr, 10)) : 0;
  if (count < 1 || (kind != "threads" && kind != "connections")) {
    std::fputs("usage: scale_loop SECONDS threads|connections COUNT\n", stderr);
    return 2;
  }
  RaiseDescriptorLimit();
  (kind == "threads" ? TimeThreads : TimeConnections)(ParseSeconds(argv[1]), count);
  return 0;
}
