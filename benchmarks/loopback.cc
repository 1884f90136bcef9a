#include "benchmarks/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "benchmarks/await.h"
#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

class LoopbackSocket {
 public:
  explicit LoopbackSocket(uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    if (socket_ < 0) throw std::system_error(errno, std::generic_category(), "socket");
    address_.sin_family = AF_INET;
    address_.sin_port = htons(port);
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  }
  ~LoopbackSocket() { close(socket_); }
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;

  bool Connect() { return connect(socket_, address(), sizeof address_) == 0; }

  // Returns the port, which the kernel chooses if it was zero.
  uint16_t Bind() {
    socklen_t size = sizeof address_;
    if (bind(socket_, address(), size) != 0 || getsockname(socket_, address(), &size) != 0) {
      throw std::system_error(errno, std::generic_category(), "bind");
    }
    return ntohs(address_.sin_port);
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int socket_;
  sockaddr_in address_{};
};

}  // namespace

uint16_t FreePort() { return LoopbackSocket(0).Bind(); }

void AwaitListening(const Process& server, uint16_t port) {
  if (!Await(kGrace, [&] { return server.HasEnded() || LoopbackSocket(port).Connect(); })) {
    throw NoResult("the server did not listen in time");
  }
  if (server.HasEnded()) {
    // If it failed, this throws with its own account of why.
    server.Finish(kGrace);
    throw NoResult("the server ended at once");
  }
}

}  // namespace mvx::bench
