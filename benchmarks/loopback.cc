#include "benchmarks/loopback.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace mvx::bench {

LoopbackSocket::LoopbackSocket(uint16_t port)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (socket_ < 0) throw std::system_error(errno, std::generic_category(), "socket");
  address_.sin_family = AF_INET;
  address_.sin_port = htons(port);
  address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
}

LoopbackSocket::~LoopbackSocket() { close(socket_); }

bool LoopbackSocket::Connect() { return connect(socket_, address(), sizeof address_) == 0; }

uint16_t LoopbackSocket::Bind() {
  socklen_t size = sizeof address_;
  if (bind(socket_, address(), size) != 0 || getsockname(socket_, address(), &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "bind");
  }
  return ntohs(address_.sin_port);
}

uint16_t FreePort() { return LoopbackSocket(0).Bind(); }

}  // namespace mvx::bench
