#include "mvx/process/kill_switch.h"

#include <fcntl.h>

#include <csignal>

#include "mvx/base/error.h"

namespace mvx {

KillSwitch::KillSwitch() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot watch another process");
  ends_ = {Descriptor(ends[0]), Descriptor(ends[1])};
  for (const int end : ends) {
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
}

void KillSwitch::tie_to(pid_t target) const {
  for (const Descriptor& end : ends_) fcntl(end.get(), F_SETOWN, target);
}

}  // namespace mvx
