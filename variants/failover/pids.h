// After a promotion the program goes on knowing its processes by the pids that they first had, and
// the leader translates. Each such pid has changed places with the real one, so translating twice
// gives the same again, and a pid that the kernel reuses cannot come to mean two things.
#pragma once

#include <optional>

#include "variants/call.h"

namespace variants {

inline bool pids_are_aliased() {
  return the_variant.run().handover.completed.load(std::memory_order_relaxed) != 0;
}

pid_t translate_pid(pid_t pid);

// The slot of the thread that the program knows by this id, if that is one of the run's.
std::optional<std::uint32_t> slot_of(pid_t known);
// Its real id in this variant, or 0.
pid_t own_tid_of(pid_t known);

// A clock that is named by the id of a process or thread. 0 is the caller.
struct CpuClock {
  pid_t pid;
  bool is_of_thread;
};
std::optional<CpuClock> parse_cpu_clock(clockid_t clock);

// For the leader, around the real call.
void translate_arguments(Call& call);
long translate_result(const Call& call, long result);
void translate_sender(siginfo_t& info);

}  // namespace variants
