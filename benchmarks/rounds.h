#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "benchmarks/columns.h"
#include "benchmarks/results.h"
#include "benchmarks/row.h"

namespace mvx::bench {

struct Plan {
  std::vector<Row> rows;
  std::vector<Column> columns;
  int rounds = 5;
  // Of each run.
  std::chrono::seconds duration{2};
};

// Runs every cell once per round, so that a machine whose speed drifts affects all columns alike.
// Tells `announce` of each run before it starts.
Results RunRounds(const Plan& plan, const std::function<void(const std::string&)>& announce);

}  // namespace mvx::bench
