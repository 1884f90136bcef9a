#include "tests/harness/postgres.h"

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>

#include "tests/harness/files.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

std::string Installed(const std::string& name) { return "/usr/lib/postgresql/15/bin/" + name; }

}  // namespace

Postgres::Postgres(const Scratch& scratch) : scratch_(scratch) {
  scratch.Output({Installed("initdb"), "--no-sync", "--auth=trust", "data"});
}

Words Postgres::Server() const {
  return {Installed("postgres"),     "-D", "data", "-h", "127.0.0.1", "-p", port_, "-k", "",
          "--log_min_messages=fatal"};
}

void Postgres::AwaitReady(Process& server) const {
  // It listens before it is ready, and logs each connection that comes too early.
  const std::filesystem::path pid_file = scratch_.work() / "data/postmaster.pid";
  server.WaitUntil("PostgreSQL to be ready", [&] {
    return exists(pid_file) && ReadFile(pid_file).find("\nready") != std::string::npos;
  });
}

Words Postgres::Client(const std::string& name, const Words& arguments) const {
  return Concat({{Installed(name), "-h", "127.0.0.1", "-p", port_}, arguments, {"postgres"}});
}

std::string Postgres::Ask(const std::string& query) const {
  return scratch_.Output(Client("psql", {"--no-align", "--tuples-only", "--command", query}));
}

Process Postgres::StartLoad(std::chrono::seconds longest) const {
  scratch_.Output(Client("pgbench", {"--initialize"}));
  return scratch_.Start(
      Client("pgbench", {"--client=4", "--time=" + std::to_string(longest.count())}),
      longest + kTimeLimit);
}

void Postgres::AwaitTransactions(Process& load, int count) const {
  const auto total = [&] { return std::stoi(Ask("SELECT count(*) FROM pgbench_history")); };
  const int goal = total() + count;
  load.WaitUntil("more transactions", [&] { return total() >= goal; });
}

void Postgres::EndLoad(Process& load) const {
  // This is how pgbench learns that its time is up.
  load.Signal(SIGALRM);
  const Outcome report = load.Wait();
  INFO(report);
  REQUIRE(report.status == 0);
  CHECK(NumberAfter(report.out, "number of failed transactions:") == 0);
  CheckBalances(NumberAfter(report.out, "actually processed:"));
}

void Postgres::CheckBalances(int64_t transactions) const {
  CHECK(Ask(R"(
    SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts),
                     sum(delta) = (SELECT sum(bbalance) FROM pgbench_branches)
    FROM pgbench_history)") == std::to_string(transactions) + "|t|t\n");
}

}  // namespace mvx::test
