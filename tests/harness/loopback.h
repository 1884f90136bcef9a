// TCP ports on 127.0.0.1, for tests of servers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tests/harness/process.h"

namespace mvx::test {

// A port that nothing was using a moment ago.
int FreePort();

// Waits until `port` accepts connections. Fails if `server` ends first.
void AwaitListening(Process& server, int port);

// A client of a protocol whose requests and replies are lines that end in CR LF.
class LineClient {
 public:
  explicit LineClient(int port);
  LineClient(const LineClient&) = delete;
  LineClient& operator=(const LineClient&) = delete;
  ~LineClient();

  // If the server has closed the connection, the next Receive tells.
  void Send(std::string_view request) const;

  // Returns nothing if the server has closed the connection. Throws after kTimeLimit.
  std::optional<std::string> Receive();

 private:
  int fd_;
  std::string unread_;
};

}  // namespace mvx::test
