#pragma once

#include <netinet/in.h>

#include <cstdint>

namespace mvx::bench {

// A TCP socket for a port on 127.0.0.1.
class LoopbackSocket {
 public:
  explicit LoopbackSocket(uint16_t port);
  ~LoopbackSocket();
  LoopbackSocket(const LoopbackSocket&) = delete;
  LoopbackSocket& operator=(const LoopbackSocket&) = delete;

  int descriptor() const { return socket_; }

  bool Connect();
  // Returns the port, which the kernel chooses if it was zero.
  uint16_t Bind();

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int socket_;
  sockaddr_in address_{};
};

// A TCP port on 127.0.0.1 that nothing uses at this moment.
uint16_t FreePort();

}  // namespace mvx::bench
