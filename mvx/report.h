// Reports: one JSON file for each divergence, and a line on stderr.
#pragma once

#include <filesystem>
#include <string>

#include "mvx/event_loop.h"
#include "mvx/finding.h"
#include "mvx/worker.h"

namespace mvx {

class Reporter {
 public:
  // An empty `folder` stands for $XDG_STATE_HOME/mvx.
  Reporter(EventLoop& loop, std::filesystem::path folder)
      : loop_(loop), folder_(std::move(folder)), worker_(loop) {}

  void report(const Finding& finding);
  bool is_busy() const { return worker_.is_busy() || loop_.is_writing(); }

 private:
  void save(const Finding& finding, std::string json);

  EventLoop& loop_;
  std::filesystem::path folder_;
  Worker worker_;
};

}  // namespace mvx
