// Kills a process or a process group when it is destroyed, or when mvx dies in any way.
//
// It is a pipe whose two ends are both ours and both set to send SIGKILL when the other closes.
// Unlike PR_SET_PDEATHSIG, that works for any descendant and after setuid, and it cannot hit an
// unrelated process that has got the same pid.
#pragma once

#include <sys/types.h>

#include <array>

#include "mvx/base/descriptor.h"

namespace mvx {

class KillSwitch {
 public:
  KillSwitch();

  // A negative number is a process group, and 0 is nobody. Safe to call in the child of a vfork.
  void tie_to(pid_t target) const;

 private:
  std::array<Descriptor, 2> ends_;
};

}  // namespace mvx
