// Feeds transactions to the sqlite3 shell through a FIFO, and checks the database that it leaves.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "tests/harness/scratch.h"

namespace mvx::test {

// Makes the database `db` in WAL mode, with the table that SqliteWriter fills.
void CreateDatabase(const Scratch& scratch);

class SqliteWriter {
 public:
  // Makes the FIFO. The writer makes a checkpoint whenever the log has this many pages.
  SqliteWriter(const Scratch& scratch, std::string fifo, int checkpoint_pages);
  SqliteWriter(const SqliteWriter&) = delete;
  SqliteWriter& operator=(const SqliteWriter&) = delete;
  ~SqliteWriter() { Close(); }

  // A shell command that becomes the writer.
  std::string command() const { return "exec sqlite3 -bail db <" + fifo_; }

  // Starts the transaction `number`, which adds several rows of `size` bytes.
  void Begin(int number, int size) const;
  // Once the commit has succeeded, the writer prints the number on a line.
  void Commit(int number) const;
  // Has the writer print a word on a line.
  void Echo(std::string_view word) const;

  // The writer ends when it has done what it was sent.
  void Close();

 private:
  // Nothing happens if the writer has gone.
  void Send(std::string_view statements) const;

  std::string fifo_;
  int fd_ = -1;
};

// The transactions that writers have acknowledged in `output`.
std::set<int> Acknowledged(const std::string& output);

// The database is intact, has all of these transactions, and has no transaction in part or twice.
void CheckDatabaseHolds(const Scratch& scratch, const std::set<int>& transactions);

}  // namespace mvx::test
