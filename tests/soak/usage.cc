#include "tests/soak/usage.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "mvx/recording/kept_bytes.h"
#include "tests/harness/files.h"
#include "tests/harness/text.h"
#include "variants/protocol/arena.h"

namespace mvx::test {
namespace {

// A ring counts as full from the start. That of a quiet thread takes many minutes to fill.
// So do the buffers of a recorder's two files, which start empty at each checkpoint.
int64_t ResidentKib(const std::filesystem::path& process) {
  constexpr int64_t kLargestRingKib = protocol::kMaxRingSize / 1024;
  constexpr int64_t kKeptKib = recording::KeptBytes::kCapacity / 1024;
  std::istringstream lines(ReadFile(process / "smaps"));
  int64_t total = 0;
  int64_t size = 0;
  int64_t resident = 0;
  int64_t kept = 0;
  bool is_arena = false;
  for (std::string previous, line; std::getline(lines, line); previous = line) {
    if (line.starts_with("Size:")) {
      size = NumberAfter(line, "Size:");
      is_arena = previous.find("/memfd:mvx-arena") != std::string::npos;
    } else if (line.starts_with("Rss:")) {
      resident = is_arena && size <= kLargestRingKib ? size : NumberAfter(line, "Rss:");
    } else if (line.starts_with("VmFlags:")) {
      const bool is_kept = size % kKeptKib == 0 && line.find(" dc ") != std::string::npos;
      is_kept ? kept += size : total += resident;
    }
  }
  return total + (kept != 0 ? std::max(kept, 2 * kKeptKib) : 0);
}

}  // namespace

void UsageHistory::Sample() {
  const std::filesystem::path process = "/proc/" + std::to_string(pid_);
  samples_.push_back({
      .resident_kib = ResidentKib(process),
      .descriptors = std::distance(std::filesystem::directory_iterator(process / "fd"), {}),
  });
}

Usage UsageHistory::LeastInQuarter(size_t quarter) const {
  const size_t begin = samples_.size() * quarter / 4;
  const size_t end = samples_.size() * (quarter + 1) / 4;
  Usage least = samples_.at(begin);
  std::vector<int64_t> descriptors;
  for (size_t i = begin; i < end; ++i) {
    least.resident_kib = std::min(least.resident_kib, samples_[i].resident_kib);
    descriptors.push_back(samples_[i].descriptors);
  }
  // A rare sample falls between two of a flight recorder's checkpoints, when it has fewer files.
  std::ranges::sort(descriptors);
  least.descriptors = descriptors[descriptors.size() / 4];
  return least;
}

}  // namespace mvx::test
