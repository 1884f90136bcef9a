// `mvx report`.
#pragma once

#include <filesystem>

namespace mvx {

enum class ReportFormat { kText, kJson, kHtml, kSarif };

// Prints a report or a folder of them, and returns the exit status.
int show_reports(const std::filesystem::path& path, ReportFormat format);

}  // namespace mvx
