// Leaves a process runnable, but with next to no processor time.
#pragma once

#include <sys/types.h>

#include <deque>

#include "tests/harness/scratch.h"

namespace mvx::test {

// Puts its threads on one core with busy neighbours that have 2,000 times their weight.
class Starvation {
 public:
  Starvation(const Scratch& scratch, pid_t pid);

 private:
  std::deque<Process> neighbours_;
};

}  // namespace mvx::test
