#include "mvx/process/ending.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>

namespace mvx {

Ending Ending::like_process(int status) {
  if (WIFSIGNALED(status)) return {128 + WTERMSIG(status), WTERMSIG(status)};
  return {WEXITSTATUS(status)};
}

int pass_on(Ending ending) {
  if (ending.signal == 0 || getpid() == 1) return ending.exit_status;
  // Unlike a limit of 0, this also keeps a core from being piped to a handler.
  prctl(PR_SET_DUMPABLE, 0);
  // libc's functions refuse the two signals that it reserves. The kernel's struct sigaction has
  // four words, and means the default action if all are 0.
  const std::array<std::uint64_t, 4> default_action{};
  const std::uint64_t only_this = std::uint64_t{1} << (ending.signal - 1);
  syscall(SYS_rt_sigaction, ending.signal, default_action.data(), nullptr, sizeof only_this);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &only_this, nullptr, sizeof only_this);
  kill(getpid(), ending.signal);
  return ending.exit_status;
}

}  // namespace mvx
