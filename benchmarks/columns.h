#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "benchmarks/process.h"

namespace mvx::bench {

// The column that the others are compared with.
inline constexpr std::string_view kNative = "native";

inline constexpr char kRecording[] = "run.mvx";

// One way to run a program.
struct Column {
  std::string name;
  // Goes before the program's command, and before "--" if this is mvx.
  Command prefix;
  // Zero unless `prefix` is `mvx run`.
  int variants = 0;
  bool records = false;
  // If set, the other rows leave this column out.
  std::string only_row = {};
  // It takes `-o FILE --`, and writes a trace there.
  bool traces = false;
  // It runs under a flow policy, which the row has to learn first.
  bool needs_policy = false;

  // The options that keep a run's reports, and its recording if it makes one, in `folder`.
  Command FileOptions(const std::filesystem::path& folder) const;

  // The command that runs `program` this way. Other tools than mvx do not get `mvx_options`.
  Command Wrap(const Command& program, const Command& mvx_options) const;
};

// `plugin` passes every call through.
std::vector<Column> AllColumns(const std::string& mvx, const std::string& plugin);

// Parses NAME=PREFIX, where spaces separate the prefix's words. Throws std::invalid_argument.
Column PeerColumn(const std::string& definition);

}  // namespace mvx::bench
