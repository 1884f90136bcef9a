#include "benchmarks/usage.h"

#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

#include "benchmarks/no_result.h"

namespace mvx::bench {
namespace {

constexpr char kGone[] = "a process ended while it was measured";

std::optional<long> ProcField(pid_t pid, const char* file, std::string_view label) {
  std::ifstream lines("/proc/" + std::to_string(pid) + "/" + file);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(label)) return std::strtol(line.c_str() + label.size(), nullptr, 10);
  }
  return std::nullopt;
}

}  // namespace

Pids ProcessTree(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = static_cast<int>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid == 0) continue;
    if (const auto parent = ProcField(pid, "status", "PPid:")) children.emplace(*parent, pid);
  }
  Pids tree = {root};
  for (size_t i = 0; i < tree.size(); ++i) {
    for (auto [child, end] = children.equal_range(tree[i]); child != end; ++child) {
      tree.push_back(child->second);
    }
  }
  return tree;
}

std::chrono::nanoseconds CpuTime(const Pids& pids) {
  std::chrono::nanoseconds total{};
  for (const pid_t pid : pids) {
    // The times in /proc count ticks, which are too coarse for a short or an idle run.
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
      throw NoResult(kGone);
    }
    total += std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
  }
  return total;
}

double ResidentKib(const Pids& pids) {
  double total = 0;
  for (const pid_t pid : pids) {
    // Unlike VmRSS in status, this is exact.
    const std::optional<long> resident = ProcField(pid, "smaps_rollup", "Rss:");
    if (!resident) throw NoResult(kGone);
    total += *resident;
  }
  return total;
}

std::optional<double> PeakResidentKib(pid_t pid) { return ProcField(pid, "status", "VmHWM:"); }

}  // namespace mvx::bench
