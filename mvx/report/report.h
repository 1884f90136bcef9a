// Reports: one JSON file for each divergence, and a line on stderr.
#pragma once

#include <filesystem>
#include <string>

#include "mvx/base/event_loop.h"
#include "mvx/base/worker.h"
#include "mvx/report/finding.h"
#include "mvx/report/report_hook.h"

namespace mvx {

struct ReportOptions {
  std::filesystem::path folder;  // Empty for $XDG_STATE_HOME/mvx.
  std::string on_report;
  unsigned most = 1000;  // A folder with that many reports takes only those of new bugs.
};

class Reporter {
 public:
  Reporter(EventLoop& loop, ReportOptions options)
      : loop_(loop), options_(std::move(options)), hook_(loop, options_.on_report), worker_(loop) {}

  void report(const Finding& finding);
  bool is_busy() const { return worker_.is_busy() || loop_.is_writing() || hook_.is_running(); }

 private:
  struct Draft {
    std::string stem;  // The start of the file's name.
    std::string signature;
    std::string message;
    std::string offer;  // Of a rule.
    std::string json;
  };

  void save(const Draft& draft);

  EventLoop& loop_;
  ReportOptions options_;
  ReportHook hook_;
  Worker worker_;
};

}  // namespace mvx
