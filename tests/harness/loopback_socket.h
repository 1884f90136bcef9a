// A test's own socket on 127.0.0.1, as a listener or as a client.
#pragma once

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <chrono>
#include <stdexcept>
#include <string>

#include "tests/harness/process.h"

namespace mvx::test {

class LoopbackSocket {
 public:
  LoopbackSocket(int type, int port) : fd_(socket(AF_INET, type | SOCK_CLOEXEC, 0)) {
    REQUIRE(fd_ >= 0);
    address_.sin_family = AF_INET;
    address_.sin_port = htons(port);
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  }
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;
  ~LoopbackSocket() { close(fd_); }

  // Returns the port.
  int Bind() {
    socklen_t size = sizeof address_;
    REQUIRE(bind(fd_, address(), size) == 0);
    REQUIRE(getsockname(fd_, address(), &size) == 0);
    return ntohs(address_.sin_port);
  }

  void Listen() const { REQUIRE(listen(fd_, 1) == 0); }

  bool IsReadableWithin(std::chrono::milliseconds limit) const {
    pollfd wanted{.fd = fd_, .events = POLLIN, .revents = 0};
    return TEMP_FAILURE_RETRY(poll(&wanted, 1, limit.count())) == 1;
  }

  // Returns every byte that arrives before the connection ends, be it a whole line or not.
  std::string Exchange(const std::string& requests) {
    REQUIRE(connect(fd_, address(), sizeof address_) == 0);
    REQUIRE(send(fd_, requests.data(), requests.size(), MSG_NOSIGNAL) == std::ssize(requests));
    std::string received;
    while (IsReadableWithin(kTimeLimit)) {
      std::array<char, 4096> buffer;
      const ssize_t count = recv(fd_, buffer.data(), buffer.size(), 0);
      if (count <= 0) return received;
      received.append(buffer.data(), count);
    }
    throw std::runtime_error("the server has not closed the connection");
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int fd_;
  sockaddr_in address_{};
};

}  // namespace mvx::test
