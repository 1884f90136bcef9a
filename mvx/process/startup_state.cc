#include "mvx/process/startup_state.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "mvx/base/proc.h"
#include "mvx/base/system.h"

namespace mvx {
namespace {

std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }

// This takes one read, where sigaction would take a call for each of the 64 signals.
std::uint64_t read_ignored_signals() {
  const std::string mask = read_status(getpid())["SigIgn"];
  if (mask.empty()) throw Error("cannot read /proc/self/status");
  return std::stoull(mask, nullptr, 16);
}

}  // namespace

StartupState::StartupState() {
  origin_.ignored_signals = read_ignored_signals();
  origin_.stack_limit = limit_on(RLIMIT_STACK).rlim_cur;
  for (char** variable = environ; *variable != nullptr; ++variable)
    origin_.environment.emplace_back(*variable);
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &origin_.blocked_signals,
          sizeof origin_.blocked_signals);
  // If SIGCHLD is ignored, the kernel reaps children at once and their exit status is lost.
  if ((origin_.ignored_signals & bit_of(SIGCHLD)) != 0) signal(SIGCHLD, SIG_DFL);

  for (std::size_t i = 0; i < limits_.size(); ++i) {
    getrlimit(kWidenedLimits[i], &limits_[i]);
    const rlimit widest{limits_[i].rlim_max, limits_[i].rlim_max};
    setrlimit(kWidenedLimits[i], &widest);
  }

  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    descriptors_.push_back(std::stoi(entry.path().filename()));
  }
  // The listing's own descriptor is closed by now, and one that closes on exec is not inherited.
  std::erase_if(descriptors_, [](int number) { return fcntl(number, F_GETFD) != 0; });
  // A standard descriptor that is closed stays closed for the program, and none of ours takes its
  // number and gets written to.
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/", O_PATH | O_CLOEXEC);
  }
}

void StartupState::restore_for_leader() const {
  for (std::size_t i = 0; i < limits_.size(); ++i) setrlimit(kWidenedLimits[i], &limits_[i]);
  if ((origin_.ignored_signals & bit_of(SIGCHLD)) != 0) signal(SIGCHLD, SIG_IGN);
}

void StartupState::close_inherited_descriptors() const {
  for (const int number : descriptors_) {
    if (number != STDERR_FILENO) close(number);
  }
}

}  // namespace mvx
