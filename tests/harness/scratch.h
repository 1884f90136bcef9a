// A place for one user to run commands in, cut off from the real home, state and runtime folders.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>

#include "tests/harness/files.h"
#include "tests/harness/mode.h"
#include "tests/harness/process.h"

namespace mvx::test {

// There may be one at a time, because its end kills every process that the test has left.
class Scratch {
 public:
  explicit Scratch(User user = User::kOrdinary);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // The working folder of every command. It starts empty.
  std::filesystem::path work() const { return root_.path() / "work"; }
  // XDG_STATE_HOME.
  std::filesystem::path state() const { return root_.path() / "state"; }
  // XDG_RUNTIME_DIR.
  std::filesystem::path runtime() const { return root_.path() / "runtime"; }

  // Makes a file of the user's in the working folder, and returns its path.
  std::string Write(std::string_view name, std::string_view text, int permissions = 0644) const;

  // NAME=VALUE words for the commands that start from now on, besides the usual ones.
  void SetVariables(const Words& variables) { variables_ = variables; }

  Process Start(const Words& words, std::chrono::seconds time_limit = kTimeLimit,
                Streams streams = Streams::kPipes) const;

  // Runs a command to its end, with no input.
  Outcome Run(const Words& words) const;

  // Runs a command that must succeed, and returns its stdout.
  std::string Output(const Words& words) const;

 private:
  void HandOver(const std::filesystem::path& path, int permissions) const;

  User user_;
  TempDir root_;
  Words variables_;
};

}  // namespace mvx::test
