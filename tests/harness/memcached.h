// memcached with 4 worker threads, and its clients, on a free port.
#pragma once

#include <string>

#include "tests/harness/loopback.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

class Memcached {
 public:
  explicit Memcached(const Scratch& scratch) : scratch_(scratch) {}

  int port() const { return port_; }

  Words Server(const Words& options = {}) const;

  // Runs one of libmemcached's tools, and returns its output.
  std::string Client(const std::string& tool, const Words& arguments = {}) const;

  // Has memcaslap make this many requests over many connections, and compare each value that it
  // gets with the one that it has set.
  void CheckServes(int requests) const;

 private:
  const Scratch& scratch_;
  int port_ = FreePort();
};

}  // namespace mvx::test
