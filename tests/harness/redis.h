// Redis and its clients, on a free port with its files in a Scratch.
#pragma once

#include <string>

#include "tests/harness/loopback.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

class Redis {
 public:
  // The key that Increment counts in.
  static constexpr const char* kCounter = "counter";

  explicit Redis(const Scratch& scratch) : scratch_(scratch) {}

  int port() const { return port_; }

  Words Server(const Words& options = {}) const;

  // Waits until the server has loaded its data.
  void AwaitReady(Process& server) const;

  // Returns the reply, without its last newline.
  std::string Ask(const Words& command) const;

  // Has redis-benchmark add 1 to the counter this many times, over many connections.
  void Increment(int times) const;

  // Has a child of the server write dump.rdb, and checks that it succeeds.
  void CheckSavesInBackground(Process& server) const;

 private:
  const Scratch& scratch_;
  int port_ = FreePort();
};

}  // namespace mvx::test
