#include "tests/harness/sqlite_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <cctype>
#include <chrono>
#include <iterator>
#include <sstream>
#include <utility>
#include <vector>

namespace mvx::test {
namespace {

constexpr int kRowsPerTransaction = 3;

}  // namespace

void CreateDatabase(const Scratch& scratch) {
  REQUIRE(scratch.Output({"sqlite3", "db", "PRAGMA synchronous = OFF", "PRAGMA journal_mode = WAL",
                          "CREATE TABLE entries(number INTEGER, filling BLOB)",
                          "CREATE INDEX by_number ON entries(number)"}) == "wal\n");
}

SqliteWriter::SqliteWriter(const Scratch& scratch, std::string fifo, int checkpoint_pages)
    : fifo_(std::move(fifo)) {
  scratch.Output({"mkfifo", fifo_});
  // With both ends open here, neither opening nor writing depends on the writer.
  fd_ = open((scratch.work() / fifo_).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  REQUIRE(fd_ >= 0);
  // Only processes die in these tests, so nothing has to reach the disk.
  Send(
      fmt::format(".timeout {}\n.output /dev/null\nPRAGMA synchronous = OFF;\n"
                  "PRAGMA wal_autocheckpoint = {};\n.output\n",
                  std::chrono::milliseconds(kTimeLimit).count(), checkpoint_pages));
}

void SqliteWriter::Begin(int number, int size) const {
  std::string statements = "BEGIN IMMEDIATE;";
  for (int row = 0; row < kRowsPerTransaction; ++row) {
    statements += fmt::format("INSERT INTO entries VALUES({}, zeroblob({}));", number, size);
  }
  Send(statements + "\n");
}

void SqliteWriter::Commit(int number) const { Send(fmt::format("COMMIT; SELECT {};\n", number)); }

void SqliteWriter::Echo(std::string_view word) const { Send(fmt::format("SELECT '{}';\n", word)); }

void SqliteWriter::Close() {
  if (fd_ >= 0) close(std::exchange(fd_, -1));
}

void SqliteWriter::Send(std::string_view statements) const {
  if (write(fd_, statements.data(), statements.size()) != std::ssize(statements)) {
    FAIL("the FIFO " << fifo_ << " is full");
  }
}

std::set<int> Acknowledged(const std::string& output) {
  std::set<int> numbers;
  std::istringstream lines(output);
  for (std::string line; lines >> line;) {
    if (std::isdigit(line[0]) != 0) numbers.insert(std::stoi(line));
  }
  return numbers;
}

void CheckDatabaseHolds(const Scratch& scratch, const std::set<int>& transactions) {
  const auto ask = [&](const std::string& query) {
    return scratch.Output({"sqlite3", "db", query});
  };
  CHECK(ask("PRAGMA integrity_check") == "ok\n");
  const std::string in_part_or_twice = ask(fmt::format(
      "SELECT number FROM entries GROUP BY number HAVING count(*) != {}", kRowsPerTransaction));
  CHECK(in_part_or_twice.empty());
  std::vector<int> lost;
  std::ranges::set_difference(transactions,
                              Acknowledged(ask("SELECT DISTINCT number FROM entries")),
                              std::back_inserter(lost));
  CAPTURE(lost);
  CHECK(lost.empty());
}

}  // namespace mvx::test
