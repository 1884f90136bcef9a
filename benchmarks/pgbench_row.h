#pragma once

#include "benchmarks/row.h"

namespace mvx::bench {

// PostgreSQL with 1 GB of shared buffers, under pgbench's own transaction from two clients.
Row PgbenchRow();

}  // namespace mvx::bench
