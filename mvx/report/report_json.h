// The contents of a report's file.
#pragma once

#include <ctime>
#include <string>

#include "mvx/base/json.h"
#include "mvx/report/analysis.h"
#include "mvx/report/finding.h"

namespace mvx {

inline constexpr std::size_t kLargestReport = std::size_t{256} << 10;

std::string report_json(const Finding& finding, const Analysis& analysis, std::time_t time);

// `format` is that of strftime.
// Sets the keys that change as a difference comes again.
void add_occurrences(Json& report, const Finding& finding);

Json frames_of(const Backtrace& backtrace);

}  // namespace mvx
