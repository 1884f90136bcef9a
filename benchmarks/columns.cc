#include "benchmarks/columns.h"

namespace mvx::bench {

std::vector<Column> AllColumns(const std::string& mvx) {
  return {
      {std::string(kNative), {}},
      {"1-variant", {mvx, "run"}, 1},
      {"2-variants", {mvx, "run"}, 2},
      {"no-rewrite", {mvx, "run", "--no-rewrite"}, 2},
  };
}

}  // namespace mvx::bench
