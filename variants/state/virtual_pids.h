// After a promotion the program goes on knowing its processes by the pids that they first had, and
// the leader translates. Each such pid has changed places with the real one, so translating twice
// gives the same again, and a pid that the kernel reuses cannot come to mean two things.
#pragma once

#include <csignal>

#include "variants/state/replica.h"

namespace variants {

inline bool pids_are_aliased() {
  return the_variant.run().handover.completed.load(std::memory_order_relaxed) != 0;
}

inline pid_t translate_pid(pid_t pid) { return the_variant.run().handover.translate(pid); }

// It differs from the real pid that the process knows if that is in another pid namespace.
inline pid_t coordinators_pid_of(const Replica& replica) {
  const pid_t known = the_variant.arena().slot(the_variant.id(), replica.process->slot).real_pid;
  return known != 0 ? known : replica.thread.process->real_pid;
}

inline void translate_sender(siginfo_t& info) {
  const bool has_sender = info.si_signo == SIGCHLD || info.si_code == SI_USER ||
                          info.si_code == SI_QUEUE || info.si_code == SI_MESGQ ||
                          info.si_code == SI_TKILL;
  if (has_sender) info.si_pid = translate_pid(info.si_pid);
}

}  // namespace variants
