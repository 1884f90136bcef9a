// Reports: one JSON file for each divergence, and a line on stderr.
#pragma once

#include <map>

#include "mvx/base/json.h"
#include "mvx/base/worker.h"
#include "mvx/options/options.h"
#include "mvx/report/finding.h"
#include "mvx/report/report_hook.h"

namespace mvx {

class Reporter {
 public:
  Reporter(EventLoop& loop, const RunOptions& options)
      : loop_(loop), options_(options), hook_(loop, options_.on_report), worker_(loop) {}

  struct Draft {
    std::string stem;  // The start of the file's name.
    std::string signature;
    std::string message;
    std::string offer;  // Of a rule.
    std::string json;
    decltype(Finding::save_window) save_window{};
  };
  // The path is empty if the report could not be saved.
  using OnSaved = std::function<void(const Draft&, const std::filesystem::path&)>;

  void report(const Finding& finding, OnSaved on_saved);
  // Replaces a file as a whole. `done` gets 0 or an errno.
  void write(const std::filesystem::path& path, std::string text, EventLoop::Completion done);
  bool is_busy() const { return worker_.is_busy() || loop_.is_writing() || hook_.is_running(); }

 private:
  // The report of a bug that has ended a follower, which its replacements may meet again.
  struct Repeatable {
    std::filesystem::path path;
    nlohmann::ordered_json json;
    bool is_being_written = true;
    bool is_out_of_date = false;
  };
  using Bug = std::pair<unsigned, std::string>;  // A variant's number, and a signature.

  void save(const Draft& draft, const std::optional<Bug>& bug, const OnSaved& on_saved);
  void save_window(Draft draft, const std::filesystem::path& path,
                   const std::function<void(const Draft&)>& then);
  void write_first(const Draft& draft, const std::filesystem::path& path,
                   const std::optional<Bug>& bug, const OnSaved& on_saved);
  void count_repeat(Repeatable& report, const Draft& draft, const OnSaved& on_saved);
  void write_again(Repeatable& report);

  EventLoop& loop_;
  const RunOptions& options_;
  std::map<Bug, Repeatable> repeatable_;
  ReportHook hook_;
  Worker worker_;
};

}  // namespace mvx
