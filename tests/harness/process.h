// A child process with a time limit. Failures are exceptions that carry what it has printed.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/mode.h"

namespace mvx::test {

using Words = std::vector<std::string>;

Words Concat(std::initializer_list<Words> parts);

// Generous, because it only decides how soon a hang is reported.
inline constexpr std::chrono::seconds kTimeLimit{30};

// On a terminal, stdout and stderr are one, and all of it counts as stdout.
enum class Streams { kPipes, kTerminal };

struct Command {
  Words words;
  Words environment;
  std::filesystem::path folder;
  User user = User::kOrdinary;
  std::chrono::seconds time_limit = kTimeLimit;
  Streams streams = Streams::kPipes;
};

struct Outcome {
  std::string command;
  // As in a shell: the exit status, or 128 plus the signal.
  int status = 0;
  bool killed_by_signal = false;
  bool dumped_core = false;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

class Process {
 public:
  // Starts `command` in a session of its own, with default signals and only three descriptors.
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills the process if it is still there. Its Scratch sees to its descendants.
  ~Process();

  pid_t pid() const { return pid_; }
  void Signal(int signal) const;
  void Send(std::string_view input) const;
  void CloseInput();

  // Reads stdout up to and including `marker`, and returns what came before it.
  std::string ReadUntil(std::string_view marker);
  std::string ReadLine() { return ReadUntil("\n"); }

  // Polls for a state that gives no notice. Fails if the process ends first.
  void WaitUntil(std::string_view what, const std::function<bool()>& condition);

  // Whether Wait would return at once. For a test that has its own work to do meanwhile.
  bool HasEnded();

  // Waits until the process has ended and nothing holds its stdout or stderr open.
  Outcome Wait();

 private:
  enum Channel { kOut, kErr, kExit, kChannelCount };

  bool Finished() const;
  // Takes in whatever has happened, after a short wait if nothing has.
  void Pump(std::string_view awaited, int wait_milliseconds = 5);
  void Collect(Channel channel, std::string& text);
  void Reap();
  [[noreturn]] void Fail(std::string_view problem, std::string_view awaited) const;

  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = -1;
  int input_ = -1;
  // Each is -1 once it has ended.
  std::array<int, kChannelCount> channels_{};
  size_t unread_ = 0;
  Outcome outcome_;
};

}  // namespace mvx::test
