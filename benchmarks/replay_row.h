#pragma once

#include "benchmarks/row.h"

namespace mvx::bench {

// Records nginx under a second of load, then again until the file is ten times as large, and
// replays both. Gives the longer replay's time as a share of its run's, and the peak memory of the
// mvx process in each of the four. Applies only to a column that records.
Row ReplayRow();

}  // namespace mvx::bench
