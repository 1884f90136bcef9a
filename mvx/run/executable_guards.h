// Keeping processes outside the run from writing to a running executable.
//
// The kernel does that only for a file that it has executed itself, and it executes the monitor. So
// each executable that the leader runs for more than a moment gets a **guard**: a process that has
// executed the file, and is stopped before its first instruction. The monitor answers for the
// program's own opens (variants/calls/descriptors.cc).
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

#include "mvx/descriptor.h"
#include "mvx/run/lifeline.h"
#include "mvx/run/process_table.h"
#include "variants/protocol/arena.h"

namespace mvx {

class ExecutableGuards {
 public:
  using Clock = std::chrono::steady_clock;

  ExecutableGuards(const protocol::Arena& arena, const ProcessTable& processes)
      : arena_(arena), processes_(processes) {}
  ExecutableGuards(const ExecutableGuards&) = delete;
  ExecutableGuards& operator=(const ExecutableGuards&) = delete;
  ~ExecutableGuards();

  // One of the leader's processes may have started or ended a program.
  void note_change();
  // Starts and ends guards if that is due. Returns how soon it has to be called again.
  Clock::duration tend();
  // The program is about to write to a file that it no longer runs.
  void release(std::uint64_t inode);

 private:
  struct Guard {
    protocol::FileIdentity file;
    Lifeline lifeline;
    Descriptor pidfd;
  };

  void start(pid_t runner, const protocol::RingSlot& process);
  void end(std::size_t index);

  const protocol::Arena& arena_;
  const ProcessTable& processes_;
  std::array<std::optional<Guard>, protocol::kMaxGuards> guards_;
  Clock::time_point due_ = Clock::time_point::max();
};

}  // namespace mvx
