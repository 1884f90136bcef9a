#include "mvx/base/memory_limit.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace mvx {
namespace {

namespace fs = std::filesystem;

// The two versions of cgroups have other names for the same things.
struct Hierarchy {
  std::string_view controllers;
  const char* mount;
  const char* limit;
  const char* soft_limit;  // Beyond it, the kernel slows the group down.
  const char* usage;
  std::string_view prefix;  // Of the figures in memory.stat that include the groups below.
};
constexpr Hierarchy kHierarchies[] = {
    {"::", "sys/fs/cgroup", "memory.max", "memory.high", "memory.current", ""},
    {":memory:", "sys/fs/cgroup/memory", "memory.limit_in_bytes", nullptr, "memory.usage_in_bytes",
     "total_"}};

// There is none in a file that is missing, or says "max".
std::optional<std::uint64_t> number_in(const fs::path& path) {
  std::uint64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

// For a file with a label and a number at the start of each line.
std::optional<std::uint64_t> number_labelled(const fs::path& path, std::string_view wanted) {
  std::ifstream file(path);
  std::uint64_t number = 0;
  for (std::string label; file >> label >> number;
       file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (label == wanted) return number;
  }
  return std::nullopt;
}

std::uint64_t left_in(const fs::path& group, const Hierarchy& hierarchy) {
  // Version 1 has a huge number for no limit.
  constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 62;
  std::uint64_t limit = number_in(group / hierarchy.limit).value_or(kUnlimited);
  if (hierarchy.soft_limit != nullptr)
    limit = std::min(limit, number_in(group / hierarchy.soft_limit).value_or(kUnlimited));
  if (limit >= kUnlimited) return UINT64_MAX;
  for (const char* cache : {"active_file", "inactive_file"}) {
    limit +=
        number_labelled(group / "memory.stat", std::string(hierarchy.prefix) + cache).value_or(0);
  }
  return limit - std::min(limit, number_in(group / hierarchy.usage).value_or(0));
}

}  // namespace

std::uint64_t available_memory(const fs::path& root) {
  const auto kibibytes = number_labelled(root / "proc/meminfo", "MemAvailable:");
  std::uint64_t least = kibibytes ? *kibibytes * 1024 : UINT64_MAX;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string_view rest =
        std::string_view(line).substr(std::min(line.find(':'), line.size()));
    for (const Hierarchy& hierarchy : kHierarchies) {
      if (!rest.starts_with(hierarchy.controllers)) continue;
      // In a container only the last of these folders may exist.
      for (fs::path group = fs::path(rest.substr(hierarchy.controllers.size())).relative_path();;
           group = group.parent_path()) {
        least = std::min(least, left_in(root / hierarchy.mount / group, hierarchy));
        if (group.empty()) break;
      }
    }
  }
  return least;
}

}  // namespace mvx
