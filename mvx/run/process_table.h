// The live processes of all variants.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "mvx/descriptor.h"
#include "mvx/event_loop.h"
#include "mvx/run/lifeline.h"

namespace mvx {

struct ProcessId {
  pid_t pid = 0;
  unsigned variant = 0;
  std::uint32_t slot = 0;
};

class ProcessTable {
 public:
  ProcessTable(EventLoop& loop, std::function<void(ProcessId)> on_end)
      : loop_(loop), on_end_(std::move(on_end)) {}

  // `on_end` is called once it is dead, right now if it already is. It is killed when it is
  // removed, if it has a lifeline.
  void add(ProcessId id, std::optional<Lifeline> lifeline);
  void remove(pid_t pid);

  std::optional<ProcessId> find(pid_t pid) const;
  // Oldest first.
  std::vector<pid_t> pids(unsigned variant) const;
  bool empty() const { return processes_.empty(); }

  void send_signal(pid_t pid, int signal) const;

 private:
  struct Process {
    ProcessId id;
    Descriptor pidfd;
    std::optional<Lifeline> lifeline;
  };

  std::list<Process>::const_iterator position_of(pid_t pid) const;

  EventLoop& loop_;
  std::function<void(ProcessId)> on_end_;
  std::list<Process> processes_;
};

}  // namespace mvx
