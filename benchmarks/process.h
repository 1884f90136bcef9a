#pragma once

#include <sys/types.h>

#include <chrono>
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

  bool HasEnded() const;
  void Signal(int signal) const;

  // Returns its standard output. Throws NoResult unless it exits with status 0 within `limit`.
  std::string Finish(std::chrono::milliseconds limit) const;

 private:
  std::string name_;
  ScratchDir output_;
  // Reaped only by the destructor, so that the number cannot pass to another process.
  pid_t pid_;
};

}  // namespace mvx::bench
