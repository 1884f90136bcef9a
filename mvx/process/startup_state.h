// The signal settings, limits and descriptors that mvx was started with. They are meant for the
// program, so the coordinator saves them before it changes any for its own use.
#pragma once

#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <string>
#include <vector>

namespace mvx {

// What the first process inherits: from mvx, or as a recording says.
struct Origin {
  std::uint64_t blocked_signals = 0;
  std::uint64_t ignored_signals = 0;
  std::uint64_t stack_limit = 0;
  std::vector<std::string> environment;
  std::string folder;  // Empty for mvx's own.
};

class StartupState {
 public:
  StartupState();

  const Origin& origin() const { return origin_; }

  // Undoes mvx's changes, in the child of a vfork. A follower keeps the raised limits.
  void restore_for_leader() const;

  // Closes all but stderr, so that a pipe's other end sees it when the program closes its copy.
  void close_inherited_descriptors() const;

 private:
  static constexpr std::array kWidenedLimits = {RLIMIT_NOFILE, RLIMIT_FSIZE};

  Origin origin_;
  std::array<rlimit, kWidenedLimits.size()> limits_{};
  std::vector<int> descriptors_;
};

}  // namespace mvx
