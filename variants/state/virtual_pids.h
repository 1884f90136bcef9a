// After a promotion the program goes on knowing its processes by the pids that they first had, and
// the leader translates. Each such pid has changed places with the real one, so translating twice
// gives the same again, and a pid that the kernel reuses cannot come to mean two things.
#pragma once

#include <csignal>

#include "variants/state/variant.h"

namespace variants {

inline bool pids_are_aliased() {
  return the_variant.run().handover.completed.load(std::memory_order_relaxed) != 0;
}

inline pid_t translate_pid(pid_t pid) { return the_variant.run().handover.translate(pid); }

inline void translate_sender(siginfo_t& info) {
  const bool has_sender = info.si_signo == SIGCHLD || info.si_code == SI_USER ||
                          info.si_code == SI_QUEUE || info.si_code == SI_MESGQ ||
                          info.si_code == SI_TKILL;
  if (has_sender) info.si_pid = translate_pid(info.si_pid);
}

}  // namespace variants
