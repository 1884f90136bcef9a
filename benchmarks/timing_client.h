// A client that measures how long a server keeps it waiting.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>

#include "benchmarks/loopback.h"
#include "benchmarks/process.h"

namespace mvx::bench {

// Makes one request at a time, on each of its connections in turn.
class TimingClient {
 public:
  struct Exchange {
    std::string_view request;
    std::string_view start_of_reply;
    std::string_view end_of_reply;
  };

  TimingClient(uint16_t port, int connections, Exchange exchange);

  // Returns the longest wait in milliseconds. Goes on after `process` has ended until every
  // connection has been used once more, in case one worker resumes later than the other.
  double LongestWaitDuring(const Process& process);

 private:
  void Request(int socket) const;

  Exchange exchange_;
  std::deque<LoopbackSocket> sockets_;
};

}  // namespace mvx::bench
