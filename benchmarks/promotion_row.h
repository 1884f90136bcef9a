#pragma once

#include "benchmarks/row.h"

namespace mvx::bench {

// The longest wait for a reply while `mvx promote` runs, for nginx with 2 workers and 1,000 open
// connections. A run has 20 promotions, and gives the worst and the median of their longest waits.
// The native column waits for a command that does nothing.
Row PromotionRow();

}  // namespace mvx::bench
