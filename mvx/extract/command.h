// `mvx flow extract`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace mvx::extract {

struct Options {
  std::filesystem::path output;
  std::vector<std::string> programs;
  std::vector<std::string> opened;  // The libraries that they may pass to dlopen.
};

// Adds to the policy file, and returns the exit status.
int extract_policies(const Options& options);

}  // namespace mvx::extract
