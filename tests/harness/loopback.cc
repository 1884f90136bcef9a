#include "tests/harness/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace mvx::test {
namespace {

class Socket {
 public:
  explicit Socket(int port) {
    if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "socket");
    address_.sin_family = AF_INET;
    address_.sin_port = htons(port);
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(fd_); }

  bool Connect() { return connect(fd_, address(), sizeof address_) == 0; }

  // Returns the port, which the kernel chooses if it was 0.
  int Bind() {
    socklen_t size = sizeof address_;
    if (bind(fd_, address(), size) != 0 || getsockname(fd_, address(), &size) != 0) {
      throw std::system_error(errno, std::generic_category(), "bind");
    }
    return ntohs(address_.sin_port);
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int fd_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_{};
};

}  // namespace

int FreePort() { return Socket(0).Bind(); }

void AwaitListening(Process& server, int port) {
  server.WaitUntil("a listener on port " + std::to_string(port),
                   [port] { return Socket(port).Connect(); });
}

}  // namespace mvx::test
