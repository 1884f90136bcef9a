// The formats of `mvx report`.
#pragma once

#include <string>

#include "mvx/view/report.h"

namespace mvx::view {

std::string format_text(const Collection& collection, bool coloured);
std::string format_json(const Collection& collection);
std::string format_html(const Collection& collection);
std::string format_sarif(const Collection& collection);

}  // namespace mvx::view
