// From a report's JSON to its struct.
#pragma once

#include <string>

#include "mvx/view/report.h"

namespace mvx::view {

// `text` is from read_report_file. Throws an Error with only the cause.
Report parse_report(const std::string& text);

// What is needed of the triage.json with this text. It may be far larger than a report.
struct TriageList {
  std::uint64_t input_count = 0;
  std::vector<std::string> reports;  // Relative to its folder, the worst first.
};
TriageList parse_triage_list(const std::string& text);

}  // namespace mvx::view
