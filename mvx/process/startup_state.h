// What mvx was started with, which is the program's. The coordinator notes it before it changes any
// of it for itself.
#pragma once

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <vector>

namespace mvx {

class StartupState {
 public:
  StartupState();

  std::uint64_t blocked_signals() const { return blocked_; }
  std::uint64_t ignored_signals() const { return ignored_; }

  // For the child of a vfork. A follower keeps the wider limits.
  void restore_for_leader() const;

  // Closes the coordinator's copies but for stderr, so that a pipe ends when the program closes it.
  void close_inherited_descriptors() const;

 private:
  static constexpr std::array kWidenedLimits = {RLIMIT_NOFILE, RLIMIT_FSIZE};

  std::uint64_t blocked_ = 0;
  std::uint64_t ignored_ = 0;
  std::array<rlimit, kWidenedLimits.size()> limits_{};
  std::vector<int> descriptors_;
};

}  // namespace mvx
