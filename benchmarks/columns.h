#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/process.h"

namespace mvx::bench {

// The column that the others are compared with.
inline constexpr std::string_view kNative = "native";

// One way to run a program.
struct Column {
  std::string name;
  // Goes before the program's command, and before "--" if this is mvx.
  Command prefix;
  // Zero unless `prefix` runs mvx.
  int variants = 0;
};

std::vector<Column> AllColumns(const std::string& mvx);

}  // namespace mvx::bench
