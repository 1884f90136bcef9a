// What live processes use of the machine. The functions throw NoResult if one has gone.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <vector>

namespace mvx::bench {

using Pids = std::vector<pid_t>;

// `root` and its descendants.
Pids ProcessTree(pid_t root);

// Of all their threads, in user and kernel mode.
std::chrono::nanoseconds CpuTime(const Pids& pids);

// A shared page counts in each process that has touched it.
double ResidentKib(const Pids& pids);

// The most that has been resident so far. Unlike the others, returns nothing if it has ended.
std::optional<double> PeakResidentKib(pid_t pid);

}  // namespace mvx::bench
