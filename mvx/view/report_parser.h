// From a report's JSON to its struct.
#pragma once

#include <string>

#include "mvx/view/report.h"

namespace mvx::view {

// `text` is from read_report_file. Throws an Error with only the cause.
Report parse_report(const std::string& text);

}  // namespace mvx::view
