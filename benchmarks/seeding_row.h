#pragma once

#include "benchmarks/row.h"

namespace mvx::bench {

// The longest wait for a reply while `mvx join` seeds a follower from a Redis of about this size,
// and how long that takes. A run seeds five, and gives the worst and the median of their longest
// waits. The native column waits for a command that does nothing.
Row SeedingRow(int megabytes);

}  // namespace mvx::bench
