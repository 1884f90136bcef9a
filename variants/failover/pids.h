// Translating the pids in a promoted leader's calls and results. See state/virtual_pids.h.
#pragma once

#include <optional>

#include "variants/engine/call.h"

namespace variants {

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

}  // namespace variants
