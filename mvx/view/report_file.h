// Reads the text of a report, which may be anything.
#pragma once

#include <string>

namespace mvx::view {

// Returns UTF-8 that is cheap to parse: invalid bytes and lone surrogates are spelled out, and size
// and nesting are bounded. Throws an Error with only the cause.
std::string read_report_file(const std::string& path);

}  // namespace mvx::view
