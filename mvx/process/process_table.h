// The live processes of all variants.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "mvx/base/descriptor.h"
#include "mvx/base/event_loop.h"
#include "mvx/process/kill_switch.h"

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

  // The loop calls `on_end` once it is dead, even if it already is, so its messages still count.
  // It is killed when it is removed, if it has a kill switch. If mvx cannot spare the descriptors
  // for that and for a pidfd, it does without both, and looks at the process from time to time.
  void add(ProcessId id, std::optional<KillSwitch> kill_switch);
  void remove(pid_t pid);
  // With its kill switch.
  void move_to(ProcessTable& other, pid_t pid);

  std::optional<ProcessId> find(pid_t pid) const;
  bool has(unsigned variant, std::uint32_t slot) const;
  // Oldest first.
  std::vector<pid_t> pids(unsigned variant) const;
  bool empty() const { return processes_.empty(); }

  void send_signal(pid_t pid, int signal) const;

 private:
  struct Process {
    ProcessId id;
    Descriptor pidfd;
    std::optional<KillSwitch> kill_switch;
    std::string birth;  // Its start time, which tells it from a later process with its pid.
  };

  std::list<Process>::const_iterator position_of(pid_t pid) const;
  void start_polling();
  void poll_processes();

  EventLoop& loop_;
  std::function<void(ProcessId)> on_end_;
  std::list<Process> processes_;
  Descriptor timer_;  // While there are processes without a pidfd.
};

}  // namespace mvx
