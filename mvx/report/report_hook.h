// The command of --on-report.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

#include "mvx/base/descriptor.h"
#include "mvx/base/event_loop.h"

namespace mvx {

class ReportHook {
 public:
  ReportHook(EventLoop& loop, std::string command, int seconds_allowed = 30)
      : loop_(loop), command_(std::move(command)), seconds_allowed_(seconds_allowed) {}

  // Does nothing if there is no command, and only says so if it fails.
  void run(const std::string& path);
  bool is_running() const { return !runs_.empty(); }

 private:
  struct Run {
    pid_t pid;
    Descriptor pidfd;
    Descriptor timer;
  };

  void start(const std::string& path);
  void cut_short(unsigned id);
  void finish(unsigned id);

  EventLoop& loop_;
  std::string command_;
  int seconds_allowed_;
  unsigned next_id_ = 0;
  std::map<unsigned, Run> runs_;
};

}  // namespace mvx
