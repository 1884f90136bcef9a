// A new leader has used less CPU time than the old one, and no clock may go back. So every variant
// remembers the last readings that the program has had, and a new leader adds what it lacks.
#pragma once

#include "ringbuf/futex.h"

namespace variants {

struct Call;

struct CpuCounter {
  ringbuf::Nanoseconds seen = 0;
  ringbuf::Nanoseconds offset = 0;
};

struct CpuTimes {
  CpuCounter total;
  CpuCounter user;
  CpuCounter system;
};

// After clock_gettime, getrusage or times has succeeded: in all variants, and before that in a
// leader that has been promoted.
void note_cpu_times(const Call& call);
void continue_cpu_times(const Call& call);

}  // namespace variants
