#include "tests/soak/usage.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <string>

#include "tests/harness/files.h"
#include "tests/harness/text.h"

namespace mvx::test {

void UsageHistory::Sample() {
  const std::filesystem::path process = "/proc/" + std::to_string(pid_);
  samples_.push_back({
      .resident_kib = NumberAfter(ReadFile(process / "status"), "VmRSS:"),
      .descriptors = std::distance(std::filesystem::directory_iterator(process / "fd"), {}),
  });
}

Usage UsageHistory::LeastInQuarter(size_t quarter) const {
  const size_t begin = samples_.size() * quarter / 4;
  const size_t end = samples_.size() * (quarter + 1) / 4;
  Usage least = samples_.at(begin);
  for (size_t i = begin; i < end; ++i) {
    least.resident_kib = std::min(least.resident_kib, samples_[i].resident_kib);
    least.descriptors = std::min(least.descriptors, samples_[i].descriptors);
  }
  return least;
}

}  // namespace mvx::test
