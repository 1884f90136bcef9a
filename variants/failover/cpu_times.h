// A new leader has used less CPU time than the old one, and no clock may go back. So every variant
// remembers the last readings that the program has had, and a new leader adds what it lacks.
#pragma once

#include "variants/engine/call.h"
#include "variants/failover/tracked_state.h"

namespace variants {

CpuTimes& cpu_times_of(const Replica& thread);

// After clock_gettime, getrusage or times has succeeded: in all variants, and before that in a
// leader that has been promoted.
void note_cpu_times(const Call& call);
void continue_cpu_times(const Call& call);

}  // namespace variants
