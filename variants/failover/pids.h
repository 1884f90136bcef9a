// After a promotion the program goes on knowing its processes by the pids that they first had, and
// the leader translates. Each such pid has changed places with the real one, so translating twice
// gives the same again, and a pid that the kernel reuses cannot come to mean two things.
#pragma once

#include "variants/call.h"

namespace variants {

inline bool pids_are_aliased() {
  return the_variant.run().handover.completed.load(std::memory_order_relaxed) != 0;
}

pid_t translate_pid(pid_t pid);

// For the leader, around the real call.
void translate_arguments(Call& call);
long translate_result(const Call& call, long result);
void translate_sender(siginfo_t& info);

}  // namespace variants
