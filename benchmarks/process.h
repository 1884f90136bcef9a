#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/scratch_dir.h"

namespace mvx::bench {

using Command = std::vector<std::string>;

// A child whose output is captured. Its whole process group is killed with this object.
class Process {
 public:
  explicit Process(Command command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  bool HasEnded() const;
  void Signal(int signal) const;
  void SignalGroup(int signal) const;

  // Its standard output and standard error so far.
  std::string Output() const;
  std::string Errors() const;

  // Returns once `ready` comes true. Throws NoResult if the process ends first or takes too long.
  void AwaitReady(const std::function<bool()>& ready) const;

  // Returns its standard output. Throws NoResult unless, within `limit`, it exits with status 0 or
  // `expected_signal` ends it.
  std::string Finish(std::chrono::milliseconds limit, int expected_signal = 0) const;

 private:
  std::string name_;
  ScratchDir output_;
  // Reaped only by the destructor, so that the number cannot pass to another process.
  pid_t pid_;
};

}  // namespace mvx::bench
