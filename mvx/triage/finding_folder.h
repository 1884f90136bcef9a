// A finding's folder: its report, its input and what the program has printed.
#pragma once

#include "mvx/triage/examiner.h"

namespace mvx::triage {

inline constexpr const char* kReportName = "report.json";
inline constexpr const char* kMinimizedName = "input";

// The name of the copy of an input. It keeps the extension, which some programs go by.
std::string name_of_copy(const std::filesystem::path& input);

// Fills `folder`, which is to become the one that the signature names in the output folder.
void write_finding(const std::filesystem::path& folder, const std::filesystem::path& input,
                   Diagnosis& diagnosis, const Options& options);

// Whoever reads the file sees it whole, even if mvx is killed. Throws if it cannot be written.
void replace_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace mvx::triage
