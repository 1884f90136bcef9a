// Reports: one JSON file for each divergence, and a line on stderr.
#pragma once

#include <filesystem>
#include <string>

#include "mvx/event_loop.h"
#include "mvx/finding.h"
#include "mvx/worker.h"

namespace mvx {

struct ReportOptions {
  std::filesystem::path folder;  // Empty for $XDG_STATE_HOME/mvx.
  std::string on_report;
  unsigned most = 1000;  // A folder with that many reports takes only those of new bugs.
};

class Reporter {
 public:
  Reporter(EventLoop& loop, ReportOptions options)
      : loop_(loop), options_(std::move(options)), worker_(loop) {}

  void report(const Finding& finding);
  bool is_busy() const { return worker_.is_busy() || loop_.is_writing(); }

 private:
  void save(const Finding& finding, std::string json);

  EventLoop& loop_;
  ReportOptions options_;
  Worker worker_;
};

}  // namespace mvx
