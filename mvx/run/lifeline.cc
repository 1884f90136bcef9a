#include "mvx/run/lifeline.h"

#include <fcntl.h>

#include <csignal>

#include "mvx/error.h"

namespace mvx {

Lifeline::Lifeline() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot watch another process");
  ends_ = {Descriptor(ends[0]), Descriptor(ends[1])};
  for (const int end : ends) {
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
  }
}

void Lifeline::tie_to(pid_t target) const {
  for (const Descriptor& end : ends_) fcntl(end.get(), F_SETOWN, target);
}

}  // namespace mvx
