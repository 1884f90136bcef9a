// Keeps each process's calls in the SQLite database FOLDER/calls-PID.db, from a thread of its own.
#include <mvx/plugin.h>
#include <sqlite3.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

class Journal {
 public:
  explicit Journal(const std::string& path) {
    if (sqlite3_open(path.c_str(), &database_) != SQLITE_OK)
      throw std::runtime_error("cannot open the database");
    Execute(
        "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS calls(tid, serial, name, path);"
        "BEGIN");
    writer_ = std::thread([this] { Write(); });
  }

  void Add(std::string statement) {
    const std::scoped_lock lock(mutex_);
    pending_.push_back(std::move(statement));
    changed_.notify_one();
  }

  void Close() {
    Add("");
    writer_.join();
  }

 private:
  void Execute(const std::string& statement) {
    if (sqlite3_exec(database_, statement.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) return;
    std::cerr << statement << ": " << sqlite3_errmsg(database_) << '\n';
    std::abort();
  }

  std::vector<std::string> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !pending_.empty(); });
    return std::exchange(pending_, {});
  }

  void Write() {
    for (;;) {
      for (const std::string& statement : Take()) {
        if (statement.empty()) return Execute("COMMIT");
        Execute(statement);
      }
    }
  }

  sqlite3* database_ = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> pending_;
  std::thread writer_;
};

const mvx_host* mvx = nullptr;
// Never destroyed, because other threads may still be in a hook when the process ends.
Journal* journal = nullptr;

const char* Start(const mvx_host* host, int /*argc*/, char** argv) try {
  mvx = host;
  journal = new Journal(argv[1] + ("/calls-" + std::to_string(getpid()) + ".db"));
  return nullptr;
} catch (const std::exception& error) {
  static const std::string reason = error.what();
  return reason.c_str();
}

std::string PathOf(const mvx_call& call) {
  if (call.path_args == 0) throw std::invalid_argument("no path");
  std::array<char, 256> path{};
  mvx->read(path.data(), call.args[__builtin_ctz(call.path_args)], path.size() - 1);
  return path.data();
}

mvx_action BeforeCall(mvx_call* call) {
  thread_local long serial = 0;
  thread_local std::ostringstream statement;
  statement.str("");
  statement << "INSERT INTO calls VALUES(" << call->tid << ", " << ++serial << ", '" << call->name
            << "', ";
  try {
    const std::string path = PathOf(*call);
    statement << '\'' << path << "')";
  } catch (const std::invalid_argument&) {
    statement << "NULL)";
  }
  journal->Add(statement.str());
  return MVX_PROCEED;
}

}  // namespace

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION,
    .start = Start,
    .finish = [] { journal->Close(); },
    .before_call = BeforeCall,
    .after_call = nullptr,
    .on_rdtsc = nullptr,
    .before_function = nullptr,
    .after_function = nullptr,
};
