// `mvx rules --suggest`: one rules file for all the differences in a folder of reports.
#pragma once

#include <string>

#include "mvx/view/report.h"

namespace mvx::suggest {

// Adds a line to the collection's errors for each report that it cannot use.
std::string suggest_rules(view::Collection& reports);

}  // namespace mvx::suggest
