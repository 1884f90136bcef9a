// A client that notices if Redis loses or repeats a request.
#pragma once

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/loopback.h"
#include "tests/harness/redis.h"

namespace mvx::test {

// One connection to Redis, which counts in a key of its own.
class Counter {
 public:
  explicit Counter(const Redis& redis, int id = 0)
      : client(redis.port()), key(fmt::format("counter{}", id)) {}

  void Send() const { client.Send("INCR " + key); }

  // The reply must be the next number, unless the connection has been closed.
  void Receive() {
    const auto reply = client.Receive();
    open = reply.has_value();
    if (open && *reply != fmt::format(":{}", ++value))
      FAIL(*reply << " came in place of " << value);
  }

  void Count(int times = 100) {
    for (int i = 0; i < times; ++i) {
      Send();
      Receive();
      if (!open) FAIL("the connection was closed after " << value);
    }
  }

  LineClient client;
  std::string key;
  int value = 0;
  bool open = true;
};

}  // namespace mvx::test
