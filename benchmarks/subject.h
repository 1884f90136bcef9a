#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "benchmarks/columns.h"
#include "benchmarks/process.h"
#include "benchmarks/scratch_dir.h"
#include "benchmarks/usage.h"

namespace mvx::bench {

// The program under measurement, started in one column's way.
class Subject {
 public:
  Subject(const Column& column, const Command& command, const Command& mvx_options = {});

  const Process& process() const { return process_; }

  // Where a column that records puts the file. It goes away with this object.
  std::filesystem::path recording() const { return mvx_files_.path() / kRecording; }

  // The command `mvx VERB ARGUMENT` for this run, which must be under mvx.
  Command Control(const std::string& verb, const std::string& argument) const;

  // Waits for the followers to catch up and returns each variant's processes, the leader's first.
  // Without mvx there is one variant, which includes the processes of the column's tool.
  std::vector<Pids> SettledVariants() const;

  // Like Process::Finish, but a run under mvx must also leave a clean summary, and a whole
  // recording if it makes one.
  std::string Finish(std::chrono::milliseconds limit, int expected_signal = 0) const;

  // Sends `signal` to the program and finishes.
  void Stop(int signal) const;

 private:
  std::string RunName() const;
  Command WithOwnOptions(Command mvx_options) const;

  Column column_;
  ScratchDir mvx_files_;
  Process process_;
};

}  // namespace mvx::bench
