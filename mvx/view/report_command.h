// `mvx report`.
#pragma once

#include <filesystem>

#include "mvx/view/report.h"

namespace mvx {

enum class ReportFormat { kText, kJson, kHtml, kSarif };

// Prints a report or a folder of them, and returns the exit status.
int show_reports(const std::filesystem::path& path, ReportFormat format);

// Its two halves, for other commands that read a report or a folder of them. The second prints the
// text and then the collection's errors.
view::Collection collect_reports(const std::filesystem::path& path);
int print_about_reports(const view::Collection& collection, const std::string& text);

}  // namespace mvx
