#pragma once

#include <chrono>
#include <string>

#include "benchmarks/columns.h"
#include "benchmarks/process.h"
#include "benchmarks/scratch_dir.h"

namespace mvx::bench {

// The program under measurement, started in one column's way.
class Subject {
 public:
  Subject(const Column& column, const Command& command);

  const Process& process() const { return process_; }

  // Like Process::Finish, but a run under mvx must also leave a clean summary.
  std::string Finish(std::chrono::milliseconds limit) const;

 private:
  int variants_;
  ScratchDir mvx_files_;
  Process process_;
};

}  // namespace mvx::bench
