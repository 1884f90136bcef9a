// PostgreSQL and its clients, on a free port with its files in a Scratch. It refuses to run as
// root.
#pragma once

#include <cstdint>
#include <string>

#include "tests/harness/loopback.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

class Postgres {
 public:
  // Makes an empty cluster.
  explicit Postgres(const Scratch& scratch);

  // It logs only fatal errors. SIGINT asks it for a fast shutdown.
  Words Server() const;

  void AwaitReady(Process& server) const;

  // The command for one of its clients, such as pgbench.
  Words Client(const std::string& name, const Words& arguments) const;

  // Returns the rows, with | between their columns.
  std::string Ask(const std::string& query) const;

  // Makes pgbench's tables, and starts it with four clients. It stops by itself after `longest`.
  Process StartLoad(std::chrono::seconds longest) const;
  // Each question also has the server start a backend.
  void AwaitTransactions(Process& load, int count) const;
  // Stops pgbench, which has lost no transaction.
  void EndLoad(Process& load) const;

  // pgbench's tables hold exactly this many transactions, and each of them in full.
  void CheckBalances(int64_t transactions) const;

 private:
  const Scratch& scratch_;
  std::string port_ = std::to_string(FreePort());
};

}  // namespace mvx::test
