// What processes hold, sampled over time, and whether it grows.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace mvx::test {

struct Usage {
  int64_t resident_kib = 0;
  int64_t descriptors = 0;
};

// The samples of one process, oldest first.
class UsageHistory {
 public:
  // Each quarter needs one.
  static constexpr size_t kMinimumSamples = 4;

  explicit UsageHistory(pid_t pid) : pid_(pid) {}

  pid_t pid() const { return pid_; }

  // Throws if the process has gone.
  void Sample();

  // The least that the process held in the second quarter of the samples, and in the last. The
  // first is its warm-up. A leak raises the least, which a connection that is still closing does
  // not.
  Usage Early() const { return LeastInQuarter(1); }
  Usage Late() const { return LeastInQuarter(3); }

 private:
  Usage LeastInQuarter(size_t quarter) const;

  pid_t pid_;
  std::vector<Usage> samples_;
};

}  // namespace mvx::test
