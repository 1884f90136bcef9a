#pragma once

#include <chrono>

#include "benchmarks/columns.h"

namespace mvx::bench {

// The requests per second at which one nginx worker serves a 4 KiB file.
double MeasureNginx(const Column& column, std::chrono::seconds duration);

}  // namespace mvx::bench
