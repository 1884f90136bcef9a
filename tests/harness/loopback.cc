#include "tests/harness/loopback.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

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
  ~Socket() {
    if (fd_ >= 0) close(fd_);
  }

  int Release() { return std::exchange(fd_, -1); }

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

LineClient::LineClient(int port) {
  Socket socket(port);
  if (!socket.Connect()) throw std::system_error(errno, std::generic_category(), "connect");
  fd_ = socket.Release();
  const timeval limit{.tv_sec = kTimeLimit.count(), .tv_usec = 0};
  setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

LineClient::~LineClient() { close(fd_); }

void LineClient::Send(std::string_view request) const {
  const std::string line = std::string(request) + "\r\n";
  send(fd_, line.data(), line.size(), MSG_NOSIGNAL);
}

std::optional<std::string> LineClient::Receive() {
  size_t end = 0;
  while ((end = unread_.find("\r\n")) == std::string::npos) {
    std::array<char, 256> buffer;
    const ssize_t count = TEMP_FAILURE_RETRY(recv(fd_, buffer.data(), buffer.size(), 0));
    if (count == 0 || (count < 0 && errno == ECONNRESET)) return std::nullopt;
    if (count < 0) throw std::system_error(errno, std::generic_category(), "waiting for a reply");
    unread_.append(buffer.data(), count);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 2);
  return line;
}

}  // namespace mvx::test
